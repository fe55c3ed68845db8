//! How far a run has come, and what follows from that.

use super::{Course, Outcome, Plan, Role};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// One for each task of the plan.
    pub outcomes: Vec<Outcome>,
    /// It only wants to get home. Nothing clears this, so no later word can make it a pass.
    pub retreating: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Given once for each attempt. The task is `Running` from here on.
    Start(usize),
    /// Given again until the task has an outcome.
    Stop(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Running,
    /// Nothing more happens until a person sees to [`Progress::for_a_person`].
    Stuck,
    /// Every task went well.
    Through,
    /// It was given up, and all is as it began.
    Home,
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        Self { outcomes: vec![Outcome::Waiting; plan.tasks.len()], retreating: false }
    }

    /// A rehearsal turns home at its first trouble. A real rollback waits for a person, since what
    /// it would go home to is broken.
    pub fn record(&mut self, plan: &Plan, task: usize, outcome: Outcome) {
        let is_harmless = outcome == Outcome::Unknown && matches!(plan.tasks[task].role, Role::Check(_));
        self.outcomes[task] = if is_harmless { Outcome::Failed } else { outcome };
        self.retreating |= outcome.is_bad() && plan.course != Course::InEarnest;
    }

    /// `is_urgent`: outward changes that are under way are cut short too, as at an abort.
    pub fn advance(&mut self, plan: &Plan, is_urgent: bool) -> Vec<Move> {
        let (mut moves, mut may_turn) = (Vec::new(), true);
        for (index, task) in plan.tasks.iter().enumerate() {
            let is_outward = plan.is_outward(index);
            let is_free = || task.needs.iter().all(|need| self.is_behind(plan, *need));
            match self.outcomes[index] {
                Outcome::Waiting if is_outward && self.retreating => self.outcomes[index] = Outcome::Skipped,
                Outcome::Waiting if (is_outward || may_turn) && is_free() => match self.is_wanted(plan, index) {
                    Some(true) => {
                        self.outcomes[index] = Outcome::Running;
                        moves.push(Move::Start(index));
                    }
                    Some(false) => self.outcomes[index] = Outcome::Skipped,
                    None => {}
                },
                Outcome::Running if self.retreating => {
                    let only_looks = matches!(task.role, Role::Check(_));
                    moves.extend((only_looks || is_urgent && task.reverses.is_none()).then_some(Move::Stop(index)));
                }
                _ => {}
            }
            let outcome = self.outcomes[index];
            let is_over = outcome.is_good() || self.retreating && outcome != Outcome::Running;
            may_turn &= !is_outward || is_over;
        }
        moves
    }

    /// Whether those that need it may go on.
    fn is_behind(&self, plan: &Plan, task: usize) -> bool {
        !matches!(self.outcomes[task], Outcome::Waiting | Outcome::Running) && !self.is_for_a_person(plan, task)
    }

    /// None while it is not known whether there is anything to reverse.
    fn is_wanted(&self, plan: &Plan, task: usize) -> Option<bool> {
        if plan.is_outward(task) {
            return Some(true);
        }
        if plan.course == Course::InEarnest && !self.retreating {
            return Some(false);
        }
        match plan.tasks[task].reverses.map(|outward| self.outcomes[outward]) {
            None => Some(!self.retreating),
            Some(Outcome::Unknown) => None,
            Some(outcome) => Some(matches!(outcome, Outcome::Done | Outcome::Failed)),
        }
    }

    fn is_for_a_person(&self, plan: &Plan, task: usize) -> bool {
        let must_succeed = plan.tasks[task].reverses.is_some() || !self.retreating;
        self.outcomes[task] == Outcome::Unknown || self.outcomes[task].is_bad() && must_succeed
    }

    /// The tasks whose outcome is not known, and those that failed and cannot be done without.
    pub fn for_a_person(&self, plan: &Plan) -> Vec<usize> {
        (0..plan.tasks.len()).filter(|task| self.is_for_a_person(plan, *task)).collect()
    }

    /// An outward task in a retreat is never tried again, since it would only have to be undone.
    pub fn may_retry(&self, plan: &Plan, task: usize) -> bool {
        self.is_for_a_person(plan, task) && (plan.tasks[task].reverses.is_some() || !self.retreating)
    }

    /// The outward changes that were made, or may have been, and are not reversed.
    pub fn left_changed(&self, plan: &Plan) -> Vec<usize> {
        let was_touched = |outward: &usize| {
            matches!(self.outcomes[*outward], Outcome::Running | Outcome::Done | Outcome::Failed | Outcome::Unknown)
        };
        let open = plan.tasks.iter().zip(&self.outcomes).filter(|(_, outcome)| !outcome.is_good());
        open.filter_map(|(task, _)| task.reverses).filter(was_touched).collect()
    }

    /// Ask after [`Self::advance`].
    pub fn standing(&self, plan: &Plan) -> Standing {
        if self.outcomes.contains(&Outcome::Running) {
            Standing::Running
        } else if !self.for_a_person(plan).is_empty() {
            Standing::Stuck
        } else if self.retreating {
            Standing::Home
        } else {
            Standing::Through
        }
    }
}
