//! The machine against a model of the hosts, with each fault at each task of seeded runbooks.

use fastrand::Rng;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Fails,
    FailsHalfway,
    IsRefused,
    /// The agent dies, and the work has or has not been done.
    AgentDies(bool),
    CoordinatorDies,
    Abort,
}

const FAULTS: [Fault; 7] = [
    Fault::Fails,
    Fault::FailsHalfway,
    Fault::IsRefused,
    Fault::AgentDies(false),
    Fault::AgentDies(true),
    Fault::CoordinatorDies,
    Fault::Abort,
];

fn runbook(random: &mut Rng) -> Vec<Step> {
    let roles =
        [Role::Change, Role::Change, Role::Change, Role::Work, Role::Check(Leg::Back), Role::Check(Leg::Forward)];
    let mut places: Vec<_> = (0..random.usize(1..8)).collect();
    random.shuffle(&mut places);
    let mut steps = vec![Step { after: Vec::new(), role: Role::Work }; places.len()];
    for (rank, place) in places.iter().enumerate() {
        let after = places[..rank].iter().copied().filter(|_| random.u8(..3) == 0).collect();
        steps[*place] = Step { after, role: roles[random.usize(..roles.len())] };
    }
    steps
}

fn follows(steps: &[Step], later: usize, earlier: usize) -> bool {
    steps[later].after.iter().any(|step| *step == earlier || follows(steps, *step, earlier))
}

struct Model<'a> {
    steps: &'a [Step],
    plan: &'a Plan,
    progress: Progress,
    /// For each step, whether its host is not as it began.
    changed: Vec<bool>,
    /// Starts, less the retries that a person asked for.
    starts: Vec<u32>,
    running: Vec<usize>,
}

impl Model<'_> {
    fn start(&mut self, task: usize) {
        self.starts[task] += 1;
        assert_eq!(self.starts[task], 1, "a task ran twice");
        let Task { step, leg, role, .. } = self.plan.tasks[task];
        for (other, outcome) in self.plan.tasks.iter().zip(&self.progress.outcomes) {
            let comes_first = match (leg, role, other.role) {
                _ if other.leg != leg => other.leg == self.plan.course.outward(),
                (Leg::Forward, Role::Change, Role::Change) => follows(self.steps, other.step, step),
                (Leg::Forward, Role::Change, _) => false,
                (Leg::Forward, _, Role::Change) => true,
                _ => follows(self.steps, step, other.step),
            };
            assert!(!comes_first || !matches!(outcome, Outcome::Waiting | Outcome::Running), "out of order");
        }
        self.running.push(task);
    }

    fn take_effect(&mut self, task: usize) {
        let Task { step, role, .. } = self.plan.tasks[task];
        self.changed[step] = role == Role::Change && self.plan.is_outward(task);
    }

    fn end(&mut self, task: usize, fault: Option<Fault>) {
        let (has_effect, outcome) = match fault {
            Some(Fault::Fails) => (false, Outcome::Failed),
            Some(Fault::FailsHalfway) => (self.plan.is_outward(task), Outcome::Failed),
            Some(Fault::IsRefused) => (false, Outcome::NotBegun),
            Some(Fault::AgentDies(has_effect)) => (has_effect, Outcome::Unknown),
            _ => (true, Outcome::Done),
        };
        if has_effect {
            self.take_effect(task);
        }
        self.progress.retreating |= fault == Some(Fault::Abort)
            || fault == Some(Fault::CoordinatorDies) && self.plan.course != Course::InEarnest;
        self.progress.record(self.plan, task, outcome);
    }

    /// A person looks at the host and tells the truth, or has the task tried again.
    fn ask_a_person(&mut self) {
        let named: Vec<_> = self.progress.left_changed(self.plan).iter().map(|it| self.plan.tasks[*it].step).collect();
        assert!((0..self.steps.len()).all(|step| !self.changed[step] || named.contains(&step)), "a change is hidden");
        for task in self.progress.for_a_person(self.plan) {
            if self.progress.may_retry(self.plan, task) {
                self.starts[task] -= 1;
                self.progress.record(self.plan, task, Outcome::Waiting);
            } else {
                let happened = self.changed[self.plan.tasks[task].step];
                self.progress.record(self.plan, task, if happened { Outcome::Done } else { Outcome::NotBegun });
            }
        }
    }

    fn run(&mut self, mut faults: Vec<(usize, Fault)>, random: &mut Rng) -> Standing {
        for _ in 0..1000 {
            // All that outlasts a crash is the progress, so asking twice must start nothing twice.
            for next in [(); 2].map(|()| self.progress.advance(self.plan, random.bool())).concat() {
                match next {
                    Move::Start(task) => self.start(task),
                    Move::Stop(task) => assert!(self.plan.tasks[task].reverses.is_none(), "an undo was stopped"),
                }
            }
            match self.progress.standing(self.plan) {
                Standing::Running => {
                    let task = self.running.swap_remove(random.usize(..self.running.len()));
                    let fault = faults.iter().position(|(at, _)| *at == task).map(|at| faults.remove(at).1);
                    self.end(task, fault);
                }
                Standing::Stuck => self.ask_a_person(),
                end => return end,
            }
        }
        panic!("it never ends");
    }
}

fn model<'a>(steps: &'a [Step], plan: &'a Plan) -> Model<'a> {
    let (changed, starts) = (vec![false; steps.len()], vec![0; plan.tasks.len()]);
    Model { steps, plan, progress: Progress::new(plan), changed, starts, running: Vec::new() }
}

#[test]
fn with_any_fault_at_any_task_a_rehearsal_gets_home_and_is_no_pass() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let steps = runbook(random);
        for course in [Course::BeforeCutover, Course::AfterCutover] {
            let plan = Plan::of(&steps, course).unwrap();
            let mut clean = model(&steps, &plan);
            assert_eq!(clean.run(Vec::new(), random), Standing::Through, "seed {seed}");
            assert!(clean.starts.iter().all(|starts| *starts == 1) && !clean.changed.contains(&true), "seed {seed}");
            for (task, fault) in (0..plan.tasks.len()).flat_map(|task| FAULTS.map(|fault| (task, fault))) {
                let another = (random.usize(..plan.tasks.len()), FAULTS[random.usize(..FAULTS.len())]);
                let mut model = model(&steps, &plan);
                let end =
                    model.run([(task, fault)].into_iter().chain(random.bool().then_some(another)).collect(), random);
                assert_eq!(end, Standing::Home, "seed {seed}: {fault:?} at {task}");
                assert!(!model.changed.contains(&true), "seed {seed}: {fault:?} at {task}");
                assert!(model.progress.left_changed(&plan).is_empty());
            }
        }
    }
}

#[test]
fn a_real_rollback_stays_unless_it_is_aborted() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let steps = runbook(random);
        let plan = Plan::of(&steps, Course::InEarnest).unwrap();
        for (task, fault) in plan.on(Leg::Back).flat_map(|task| FAULTS.map(|fault| (task, fault))) {
            let (mut model, stays) = (model(&steps, &plan), fault != Fault::Abort);
            assert_eq!(model.run(vec![(task, fault)], random) == Standing::Through, stays, "seed {seed}");
            let expected: Vec<_> = steps.iter().map(|step| stays && step.role == Role::Change).collect();
            assert_eq!(model.changed, expected, "seed {seed}: {fault:?} at {task}");
        }
    }
}

fn steps(list: &[(&[usize], Role)]) -> Vec<Step> {
    list.iter().map(|(after, role)| Step { after: after.to_vec(), role: *role }).collect()
}

#[test]
fn a_cycle_is_named_without_what_only_leads_to_it() {
    let steps = steps(&[(&[1], Role::Work), (&[2], Role::Work), (&[3], Role::Work), (&[1], Role::Work)]);
    assert_eq!(in_order(&steps), Err(vec![1, 2, 3]));
}

#[test]
fn the_critical_path_and_the_causes_of_a_read() {
    let look = Role::Check(Leg::Back);
    let steps = steps(&[(&[], Role::Change), (&[0], Role::Work), (&[0], look), (&[1, 2], look), (&[3], look)]);
    let plan = Plan::of(&steps, Course::AfterCutover).unwrap();
    assert_eq!(plan.critical_path(Leg::Back, |task| Some([1, 9, 3, 10, 11][task])), [0, 1, 3, 4]);
    assert_eq!(plan.length(Leg::Back, |task| [1, 8, 2, 1, 1][task]), 11);
    assert_eq!(Vec::from_iter(plan.causes(4)), [0, 1]);
}
