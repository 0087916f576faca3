//! The OS thread of the watch that reads the phone. Storing a reply is what sets its session's unread flag.

use std::cell::Cell;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::log::ProblemLog;
use super::outage::OutageReporter;
use super::shared::Shared;
use crate::msg::protocol::types::Failure;
use crate::msg::reader::{ReadRequest, Reader};
use crate::msg::store::presence;
use crate::msg::store::watch_status::{LAST_READ_LIMIT, WatchFile};
use crate::msg::transports::interface::{ReadTime, sleep_while};
use crate::sys::error::Error;

/// How long the phone is left alone after a failure that only the human can fix.
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(10);

struct Receiver<'a> {
    shared: &'a Shared,
    /// What `watch.json` should hold.
    file: WatchFile,
    /// Whether it does hold that. If it does not, there is no heartbeat, so that nobody believes an outdated file.
    is_file_current: Cell<bool>,
    /// The id of the absence that is being watched.
    absence: String,
    outages: OutageReporter,
    problems: ProblemLog,
}

/// Reads the phone until the human returns or the watch ends. After each read it tells the monitor, through
/// `read_finished`, that there may be something to send.
pub fn run(shared: &Shared, read_finished: &SyncSender<()>) {
    let dir = &shared.store.dir;
    let mut receiver = Receiver {
        shared,
        file: WatchFile { transport: shared.link.kind.name.into(), ..WatchFile::read(dir) },
        is_file_current: Cell::new(true),
        absence: String::new(),
        outages: OutageReporter::default(),
        problems: ProblemLog::new(&shared.log),
    };
    let mut reader = Reader::new(&shared.store, &shared.link);
    reader.sessions = Box::new(|| shared.state().sessions.clone());
    let mut time = ReadTime::Now;
    while shared.is_watching() {
        match presence::current_absence(dir) {
            Ok(Some(away)) => receiver.absence = away.id.to_string(),
            // The main OS thread decides that the watch is over, so that a brief return cannot end only a part of it.
            Ok(None) => {
                std::thread::sleep(Duration::from_millis(20));
                continue;
            }
            Err(_) => {}
        }
        // A long poll that goes on quietly shows that reading works again, and that should be told soon.
        let has_other_work = receiver.file.has_problem() || receiver.file.told.is_some();
        let post_fault = shared.state().post_fault.clone();
        let keep_waiting = || receiver.heartbeat() && shared.state().post_fault == post_fault;
        let report =
            reader.read(&ReadRequest { keep_waiting: &keep_waiting, has_other_work, ..ReadRequest::new(time) });
        time = ReadTime::Poll;
        let _ = read_finished.try_send(());
        if shared.is_watching() && (report.failure.is_some() || report.was_made) {
            receiver.note_result(report.failure);
        }
    }
    if shared.has_ended() {
        return;
    }
    if reader.read_after_return(LAST_READ_LIMIT).is_ok() && !shared.has_ended() {
        let _ = WatchFile { completed: Some(receiver.absence), ..receiver.file }.write(dir);
        reader.perform_actions(Duration::ZERO);
    }
}

impl Receiver<'_> {
    /// Shows that the watch is not stuck. Returns whether it should go on.
    fn heartbeat(&self) -> bool {
        if let Some(lock) = &self.shared.state().lock {
            if self.is_file_current.get() { lock.heartbeat() } else { lock.expire_heartbeat() }
        }
        self.shared.is_watching()
    }

    /// Makes the result of a read known to other processes, to the terminal and, if need be, to the phone.
    fn note_result(&mut self, failure: Option<Failure>) {
        let (read_fault, trouble) = match failure {
            None => (None, None),
            Some(Failure::Blocked(fault)) => (Some(fault), None),
            Some(failure) => (None, Some(Error::from(failure).what)),
        };
        let cause = read_fault.as_ref().map(Error::to_string).or(trouble.clone());
        let post_fault = self.shared.state().post_fault.clone();
        self.file.fault = read_fault.as_ref().or(post_fault.as_ref()).map(Error::to_string);
        self.file.trouble = trouble;
        self.file.is_starting = false;
        self.write_file(cause.clone());

        let Shared { store, link, .. } = self.shared;
        if let Some(cause) = cause {
            let told_before = self.file.told.clone();
            self.outages.note_failure(store, link, &mut self.file, &self.absence, &cause);
            if self.file.told != told_before {
                self.write_file(Some(cause));
            }
        } else {
            self.outages.note_success(store, link, &mut self.file, &self.absence);
        }
        self.shared.state().read_fault = read_fault.clone();
        if read_fault.is_some() {
            sleep_while(PAUSE_AFTER_FAULT, &|| self.heartbeat());
        }
    }

    /// `cause` says why the last read failed, if it did.
    fn write_file(&mut self, cause: Option<String>) {
        let mut file = self.file.clone();
        if cause.is_none() {
            // "Listening again" is about to be posted. If the watch ends during that post, the file must not say that
            // the phone knows of an outage, or the end would not be told.
            file.told = None;
        }
        let unwritten = file.write(&self.shared.store.dir).err();
        self.is_file_current.set(unwritten.is_none());
        self.heartbeat();
        self.problems.set(cause.into_iter().chain(unwritten.map(|error| error.to_string())).collect());
    }
}
