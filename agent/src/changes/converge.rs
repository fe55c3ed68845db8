//! Keeps the holds on this host in step with those that the coordinator wants.
//!
//! Planning can wait on a database or a disk, so it has threads of its own: the loop here must
//! always be free to replace a guard.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use dimout_model::clock::SECOND;
use dimout_model::{Failure, Millis, Result};
use dimout_proto::changes::{Answer, Hold, Order, Standing, Target, Wanted, changes_client::ChangesClient};
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;

use super::hold::{Moment, Phase, Terms, Wish};
use super::journal::Journal;
use super::targets::{self, Plan};
use super::ward::Ward;
use super::{now, refusals, restore};
use crate::sensors::Context;
use crate::steps;

/// A message that may be older than this starts nothing.
const FRESH: Millis = 3 * SECOND;
const TIME_TO_BEGIN: Millis = 20 * SECOND;
/// After this much silence the coordinator counts as lost.
const LOST: Millis = 10 * SECOND;

enum Event {
    Wanted(Wanted),
    Answered(Answer),
    /// A session's book has news.
    Rung,
    Planned(String, Terms, Box<Result<Plan>>),
}

struct Holds<'a> {
    context: &'a Context,
    state: PathBuf,
    events: Sender<Event>,
    wards: Vec<Ward>,
    wanted: Wanted,
    /// Orders and questions that have been taken up.
    taken: BTreeSet<String>,
    answers: Vec<Answer>,
    /// Holds that never began, or that ended and are asked for again.
    without_journal: BTreeMap<String, Hold>,
    heard: Millis,
    /// When the coordinator is next told how things stand, if nothing changes before.
    tell_at: Millis,
}

pub fn run(context: &Context) -> Result<()> {
    let Some(state) = context.state.clone() else { return Ok(()) };
    let (events, inbox) = channel();
    let (standing, told) = watch::channel(Standing::default());
    let mut holds = Holds {
        context,
        wards: Ward::readable(&state),
        state,
        events: events.clone(),
        wanted: Wanted::default(),
        taken: BTreeSet::new(),
        answers: Vec::new(),
        without_journal: BTreeMap::new(),
        heard: now(&context.clock).boot,
        tell_at: 0,
    };
    let mut connection = context.channel.subscribe();
    let talk = context.block_on(async {
        tokio::spawn(async move {
            while let Ok(channel) = connection.wait_for(Option::is_some).await.map(|channel| channel.clone()) {
                let mut client = ChangesClient::new(channel.expect("waited for"));
                if let Ok(mut replies) = client.converge(WatchStream::new(told.clone())).await {
                    while let Ok(Some(wanted)) = replies.get_mut().message().await {
                        _ = events.send(Event::Wanted(wanted));
                    }
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        })
        .abort_handle()
    });
    while !context.stopping() {
        holds.turn(&inbox, &standing);
    }
    holds.wards.retain(|ward| !ward.journal.header.plan.is_lasting());
    restore::end(&mut holds.wards, &context.clock);
    holds.tend(&standing);
    // Time for the last word to leave.
    std::thread::sleep(Duration::from_millis(if holds.wards.is_empty() { 0 } else { 200 }));
    talk.abort();
    Ok(())
}

impl Holds<'_> {
    fn turn(&mut self, inbox: &Receiver<Event>, standing: &watch::Sender<Standing>) {
        self.tend(standing);
        match inbox.recv_timeout(Duration::from_millis(if self.wards.is_empty() { 250 } else { 50 })) {
            Ok(Event::Wanted(wanted)) => self.compare(wanted),
            Ok(Event::Answered(answer)) => self.answers.push(answer),
            Ok(Event::Planned(id, terms, plan)) => {
                if let Err(failure) = plan.and_then(|plan| self.begin(&id, terms, plan)) {
                    let (phase, ended) = (Phase::Undone.word(), Some(self.context.clock.now()));
                    let (cause, notes) = (failure.message, failure.hint.into_iter().collect());
                    self.without_journal.insert(id.clone(), Hold { id, phase, ended, cause, notes, ..Hold::default() });
                }
            }
            Ok(Event::Rung) | Err(_) => {}
        }
    }

    fn tend(&mut self, standing: &watch::Sender<Standing>) {
        let now = now(&self.context.clock);
        for ward in &mut self.wards {
            if ward.journal.header.end_when_lost && now.boot - self.heard > LOST {
                ward.ask(Wish::Lost);
            }
            if let Err(failure) = ward.tend(now) {
                tracing::debug!("hold {}: {failure}", ward.journal.id);
            }
            let is_open = ward.phase() == Phase::Held && (0..FRESH).contains(&(now.boot - self.wanted.echo));
            let order = self.wanted.orders.iter().find(|order| order.id == ward.journal.id);
            if let (true, Some(order), Some(courier)) = (is_open, order, &mut ward.courier) {
                let events = self.events.clone();
                courier.deliver(&self.context.config, &order.steps, now.boot, move || _ = events.send(Event::Rung));
            }
        }
        let settled = |ward: &Ward| ward.is_finished() && self.wanted.settled.contains(&ward.journal.id);
        self.wards.retain(|ward| {
            !(settled(ward) && refusals::own_up(self.context, ward).and_then(|()| ward.journal.remove()).is_ok())
        });
        let report = |ward: &Ward| Hold {
            refusals_waiting: ward.phase().is_over() && !refusals::are_reported(self.context, &ward.journal),
            ..ward.report()
        };
        let holds = self.wards.iter().map(report).chain(self.without_journal.values().cloned());
        let latest = Standing { stamp: now.boot, holds: holds.collect(), answers: self.answers.clone() };
        let is_news = |told: &Standing| told.holds != latest.holds || told.answers != latest.answers;
        if now.boot >= self.tell_at || is_news(&standing.borrow()) {
            self.tell_at =
                now.boot + if self.wards.is_empty() { dimout_proto::IDLE_STANDING_EVERY } else { SECOND / 2 };
            standing.send_replace(latest);
        }
    }

    fn compare(&mut self, wanted: Wanted) {
        let now = now(&self.context.clock);
        self.heard = now.boot;
        for ward in &mut self.wards {
            match wanted.orders.iter().find(|order| order.id == ward.journal.id) {
                Some(order) if order.keep => ward.ask(Wish::Keep),
                Some(_) => {}
                None => ward.ask(Wish::Abort),
            }
        }
        let asked = |id: &String| wanted.questions.iter().any(|question| question.id == *id);
        self.answers.retain(|answer| asked(&answer.id));
        self.taken.retain(|id| asked(id) || wanted.orders.iter().any(|order| order.id == *id));
        self.without_journal.retain(|id, _| !wanted.settled.contains(id));
        for question in wanted.questions.iter().cloned() {
            if self.taken.insert(question.id.clone()) {
                let (config, state) = (self.context.config.clone(), self.state.clone());
                self.plan(question.target, question.length, move |plan| {
                    let mut answer = Answer { id: question.id, ..Answer::default() };
                    match plan {
                        Ok(plan) => answer.preview = Some(plan.preview()),
                        Err(why) => (answer.refusal, answer.hint) = (why.message, why.hint.unwrap_or_default()),
                    }
                    if answer.preview.is_some() {
                        answer.verdicts =
                            question.works.iter().map(|work| steps::verdict(&config, &state, work)).collect();
                    }
                    Event::Answered(answer)
                });
            }
        }
        wanted.orders.iter().for_each(|order| self.take_up(order, wanted.echo, now));
        self.wanted = wanted;
    }

    fn take_up(&mut self, order: &Order, echo: Millis, now: Moment) {
        if self.taken.contains(&order.id) || self.wards.iter().any(|ward| ward.journal.id == order.id) {
            return;
        }
        if let Some(hold) = refusals::ended(self.context, &order.id) {
            self.taken.insert(order.id.clone());
            self.without_journal.insert(order.id.clone(), hold);
            return;
        }
        if !order.may_begin {
            return;
        }
        if !(0..FRESH).contains(&(now.boot - echo)) {
            self.tell_at = 0;
            return;
        }
        let (id, terms) =
            (order.id.clone(), Terms { begin_by: now.plus(TIME_TO_BEGIN), deadline: now.plus(order.length) });
        self.taken.insert(id.clone());
        self.plan(order.target.clone(), order.length, move |plan| Event::Planned(id, terms, Box::new(plan)));
    }

    fn plan(&self, target: Option<Target>, length: Millis, then: impl FnOnce(Result<Plan>) -> Event + Send + 'static) {
        let (context, events) = (self.context.clone(), self.events.clone());
        // A job's scripts may be followed, which nests deeply.
        _ = std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || events.send(then(targets::plan(&context, &target.unwrap_or_default(), length))).is_ok());
    }

    fn begin(&mut self, id: &str, terms: Terms, plan: Plan) -> Result<()> {
        let order = self.wanted.orders.iter().find(|order| order.id == id);
        let order = order.ok_or_else(|| Failure::refused("it was called off"))?;
        if !order.exactly.is_empty() && order.exactly != plan.steps {
            return Err(Failure::refused("the change is no longer the one that was approved").hint("plan it again"));
        }
        let open = self.wards.iter().filter(|ward| !ward.phase().is_over());
        if let Some(other) = open.map(|ward| &ward.journal).find(|other| other.header.plan.overlaps(&plan)) {
            return Err(Failure::refused(format!("it overlaps {}, which is still open", other.id)));
        }
        let mut ward = Ward::new(&self.state, Journal::create(&self.state, id, terms, order.end_when_lost, plan)?);
        // Kept even with no guard, so that the next one closes its journal.
        _ = ward.begin().inspect_err(|failure| tracing::warn!("hold {id}: no guard could be started: {failure}"));
        self.wards.push(ward);
        Ok(())
    }
}
