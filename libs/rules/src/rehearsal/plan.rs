//! The tasks of a run, and what each waits for.

use std::collections::BTreeSet;

use dimout_model::Millis;

use super::{Course, Leg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It has an undo, and so a task on each leg.
    Change,
    /// It is done on the way back and needs no undo, like a backfill.
    Work,
    /// It only looks.
    Check(Leg),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub after: Vec<usize>,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub step: usize,
    pub leg: Leg,
    pub role: Role,
    /// Earlier tasks of its own leg.
    pub needs: Vec<usize>,
    /// For a change on the way home, the task that it reverses.
    pub reverses: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub course: Course,
    /// The outward leg and then the way home, each in an order that could be run.
    pub tasks: Vec<Task>,
}

/// The steps so that each follows those that it is after, and otherwise as written; or else a cycle.
pub fn in_order(steps: &[Step]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut order, mut placed) = (Vec::new(), vec![false; steps.len()]);
    while let Some(first) = placed.iter().position(|placed| !placed) {
        let mut path = vec![first];
        while let Some(&at) = path.last() {
            match steps[at].after.iter().copied().find(|before| !placed[*before]) {
                Some(before) => match path.iter().position(|seen| *seen == before) {
                    Some(start) => return Err(path.split_off(start)),
                    None => path.push(before),
                },
                None => {
                    placed[at] = true;
                    order.extend(path.pop());
                }
            }
        }
    }
    Ok(order)
}

impl Plan {
    /// None if the steps hold a cycle.
    pub fn of(steps: &[Step], course: Course) -> Option<Self> {
        let (order, mut plan) = (in_order(steps).ok()?, Self { course, tasks: Vec::new() });
        if course.outward() == Leg::Back {
            plan.add_way_back(steps, &order);
            plan.add_way_forward(steps, &order);
        } else {
            plan.add_way_forward(steps, &order);
            plan.add_way_back(steps, &order);
        }
        Some(plan)
    }

    fn add_way_back(&mut self, steps: &[Step], order: &[usize]) {
        let before: Vec<_> = steps.iter().map(|step| step.after.clone()).collect();
        self.add(steps, order.iter().copied(), &before, Leg::Back, |role| role != Role::Check(Leg::Forward), &[]);
    }

    /// The undos in reverse, and then the checks of the way forward.
    fn add_way_forward(&mut self, steps: &[Step], order: &[usize]) {
        let (mut later, first) = (vec![Vec::new(); steps.len()], self.tasks.len());
        for (index, step) in steps.iter().enumerate() {
            step.after.iter().for_each(|before| later[*before].push(index));
        }
        self.add(steps, order.iter().rev().copied(), &later, Leg::Forward, |role| role == Role::Change, &[]);
        let undos: Vec<_> = (first..self.tasks.len()).collect();
        let before: Vec<_> = steps.iter().map(|step| step.after.clone()).collect();
        self.add(steps, order.iter().copied(), &before, Leg::Forward, |role| role == Role::Check(Leg::Forward), &undos);
    }

    fn add(
        &mut self,
        steps: &[Step],
        order: impl Iterator<Item = usize>,
        before: &[Vec<usize>],
        leg: Leg,
        takes_part: impl Fn(Role) -> bool,
        also_needs: &[usize],
    ) {
        // A step with no task here hands on what it would have waited for.
        let mut stands_for = vec![BTreeSet::new(); steps.len()];
        for step in order {
            let needs: BTreeSet<usize> = before[step].iter().flat_map(|it| &stands_for[*it]).copied().collect();
            let role = steps[step].role;
            if !takes_part(role) {
                stands_for[step] = needs;
                continue;
            }
            stands_for[step].insert(self.tasks.len());
            let reverses = self.tasks.iter().position(|task| task.step == step);
            self.tasks.push(Task {
                step,
                leg,
                role,
                needs: also_needs.iter().copied().chain(needs).collect(),
                reverses,
            });
        }
    }

    pub fn is_outward(&self, task: usize) -> bool {
        self.tasks[task].leg == self.course.outward()
    }

    pub fn on(&self, leg: Leg) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |task| self.tasks[*task].leg == leg)
    }

    /// The task that reverses an outward one.
    pub fn reversal(&self, task: usize) -> Option<usize> {
        self.tasks.iter().position(|other| other.reverses == Some(task))
    }

    /// The nearest tasks before this one that do more than look. A read counts only once they have ended.
    pub fn causes(&self, task: usize) -> BTreeSet<usize> {
        let (mut seen, mut open) = (BTreeSet::new(), self.tasks[task].needs.clone());
        let is_check = |task: usize| matches!(self.tasks[task].role, Role::Check(_));
        while let Some(task) = open.pop() {
            if seen.insert(task) && is_check(task) {
                open.extend(&self.tasks[task].needs);
            }
        }
        seen.retain(|task| !is_check(*task));
        seen
    }

    /// How long a leg takes if each task takes `length`.
    pub fn length(&self, leg: Leg, length: impl Fn(usize) -> Millis) -> Millis {
        let mut ends = vec![0; self.tasks.len()];
        for task in self.on(leg) {
            ends[task] = self.tasks[task].needs.iter().map(|need| ends[*need]).max().unwrap_or(0) + length(task);
        }
        ends.into_iter().max().unwrap_or(0)
    }

    /// From the task that ended last, through whichever each had to wait for longest. First to last.
    pub fn critical_path(&self, leg: Leg, ended: impl Fn(usize) -> Option<Millis>) -> Vec<usize> {
        let latest = |tasks: &mut dyn Iterator<Item = usize>| {
            tasks.filter_map(|task| Some((ended(task)?, task))).max().map(|(_, task)| task)
        };
        let waited_for = |task: &usize| latest(&mut self.tasks[*task].needs.iter().copied());
        let mut path: Vec<_> = std::iter::successors(latest(&mut self.on(leg)), waited_for).collect();
        path.reverse();
        path
    }
}
