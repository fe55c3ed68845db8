//! The agent's side of a session: it takes orders to the guard's desk, and reads the book for words.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::steps::{Order, Word};

use super::book::{self, Book, RUNNING, UNKNOWN};
use super::desk::Parcel;
use super::task::{self, Task};
use crate::config::Config;

/// Before an order that did not reach the desk is taken there again.
const PAUSE: Millis = 250;

/// When it left, and why the desk could not take it.
type Trip = (Millis, JoinHandle<Option<String>>);

pub struct Courier {
    folder: PathBuf,
    book: Book,
    /// By the order's id and whether it is an abort.
    trips: BTreeMap<(String, bool), Trip>,
    /// Words on orders that could not even be written in the book.
    unwritten: Vec<Word>,
    /// Orders whose last word the coordinator has.
    stored: BTreeSet<String>,
}

impl Courier {
    pub fn new(folder: &Path) -> Self {
        let mut book = Book::of(folder);
        _ = book.read();
        Self { folder: folder.to_owned(), book, trips: BTreeMap::new(), unwritten: Vec::new(), stored: BTreeSet::new() }
    }

    pub fn read(&mut self) -> Result<()> {
        self.book.read()
    }

    /// `orders` are all that the coordinator still waits for. `ring` is called whenever there is news.
    pub fn deliver(
        &mut self,
        config: &Arc<Config>,
        orders: &[Order],
        now: Millis,
        ring: impl Fn() + Clone + Send + 'static,
    ) {
        for ((id, _), (_, trip)) in
            self.trips.extract_if(.., |_, (left, trip)| trip.is_finished() && now - *left > PAUSE)
        {
            if let Ok(Some(why)) = trip.join() {
                let why = Failure::unavailable(format!("it could not be written in the host's journal: {why}"));
                self.unwritten.push(book::refusal(&id, why.hint("make room on the disk of the agent's folder")));
            }
        }
        let is_wanted = |word: &Word| word.id.contains('.') || orders.iter().any(|order| order.id == word.id);
        let over = self.book.steps.iter().map(|step| &step.word).filter(|word| word.state != RUNNING);
        self.stored = over.filter(|word| !is_wanted(word)).map(|word| word.id.clone()).collect();
        for order in orders {
            let is_due = self.book.step(&order.id).is_none_or(|step| order.abort && step.word.state == RUNNING);
            let key = (order.id.clone(), order.abort);
            if is_due && !self.trips.contains_key(&key) && !self.unwritten.iter().any(|word| word.id == order.id) {
                let (config, folder, order, ring) = (config.clone(), self.folder.clone(), order.clone(), ring.clone());
                let trip = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
                    let task = if order.abort { Task::Abort } else { task::of(&config, &order) };
                    let why = hand_over(&folder, &Parcel { id: order.id, timeout: order.timeout, task }, &ring);
                    ring();
                    why.ok().flatten()
                });
                self.trips.extend(trip.map(|trip| (key, (now, trip))));
            }
        }
    }

    /// Once the session is over, no step can still be running.
    pub fn words(&self, is_over: bool) -> Vec<Word> {
        let words = self.book.steps.iter().map(|step| &step.word).chain(&self.unwritten);
        let told = |word: &Word| match is_over && word.state == RUNNING {
            true => Word { state: UNKNOWN.into(), summary: "its end could not be written down".into(), ..word.clone() },
            false => word.clone(),
        };
        words.filter(|word| !self.stored.contains(&word.id)).map(told).collect()
    }

    pub fn by_hand(&self) -> Vec<String> {
        self.book.owed().iter().filter_map(|step| Some(step.undo.as_ref()?.by_hand())).collect()
    }

    pub fn is_busy(&self) -> bool {
        self.book.is_busy() || super::session::is_trying_again(&self.folder)
    }
}

/// Returns when the step has ended, or the guard has.
fn hand_over(folder: &Path, parcel: &Parcel, ring: &impl Fn()) -> std::io::Result<Option<String>> {
    let mut desk = crate::os::guards::call(folder)?;
    desk.write_all(format!("{}\n", serde_json::to_string(parcel)?).as_bytes())?;
    BufReader::new(desk).lines().inspect(|_| ring()).find(|line| !line.as_ref().is_ok_and(String::is_empty)).transpose()
}
