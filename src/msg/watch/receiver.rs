//! The half of the watch that reads the phone. Storing a reply is what sets its session's unread flag.

use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::log::Log;
use super::shared::Shared;
use crate::msg::protocol::types::Failure;
use crate::msg::reader::{ReadRequest, Reader};
use crate::msg::store::presence;
use crate::msg::store::threads::ThreadStore;
use crate::msg::store::watch_status::{LAST_READ_LIMIT, WatchFile, WatchLock};
use crate::msg::transports::Link;
use crate::msg::transports::interface::{ReadTime, sleep_while};
use crate::sys::error::Error;

/// How long the phone is left alone after a failure that only the human can fix.
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(10);

/// Reads the phone until the human returns.
pub struct Receiver<'a> {
    pub store: &'a ThreadStore,
    pub link: &'a Link,
    pub shared: &'a Shared,
    pub lock: &'a WatchLock,
    /// Tells the session monitor that there may be something to send.
    pub wake_monitor: SyncSender<()>,
}

impl Receiver<'_> {
    pub fn run(&self, mut log: Log) {
        let dir = &self.store.dir;
        let mut reader = Reader::new(self.store, self.link);
        let mut status = WatchFile::new(self.link.kind.name);
        let mut absence = None;
        let keep_waiting = || {
            self.lock.heartbeat();
            !presence::is_present(dir)
        };
        while keep_waiting() {
            if let Ok(Some(away)) = presence::current_absence(dir) {
                absence = Some(away.id.to_string());
            }
            reader.running = Some(self.shared.lock().running.clone());
            let has_other_work = status.fault.is_some() || status.trouble.is_some();
            let poll = ReadRequest { keep_waiting: &keep_waiting, has_other_work, ..ReadRequest::new(ReadTime::Poll) };
            let report = reader.read(&poll);
            let _ = self.wake_monitor.try_send(());
            let (fault, trouble) = match report.failure {
                None if !report.is_complete => continue,
                None => (None, None),
                Some(Failure::Blocked(fault)) => (Some(fault.to_string()), None),
                Some(failure) => (None, Some(Error::from(failure).what)),
            };
            status.fault = fault.clone().or(self.shared.lock().post_fault.clone());
            status.trouble = trouble.clone();
            let unwritten = status.write(dir).err().map(|error| error.to_string());
            log.set_problems([fault.clone(), trouble, unwritten].into_iter().flatten().collect());
            if fault.is_some() {
                sleep_while(PAUSE_AFTER_FAULT, &keep_waiting);
            }
        }
        if reader.read_after_return(LAST_READ_LIMIT).is_ok() {
            status.completed = absence;
        }
        let _ = status.write(dir);
        reader.perform_actions(Duration::ZERO);
    }
}
