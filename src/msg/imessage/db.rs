//! Reads chat.db while Messages is writing to it.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde_json::json;

use super::body;
use crate::msg::transport::Failure;
use crate::sys::error::{Error, Result};

/// Style 45 is a one-to-one chat, and the two zeros leave out events and tapbacks. CROSS JOIN keeps the date index
/// outermost, so that a poll costs the same however long the history is.
const RECENT: &str = "
    SELECT m.guid, m.date, m.is_from_me, m.text, m.attributedBody, m.error, m.service
    FROM message m
    CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
    CROSS JOIN chat c ON c.ROWID = j.chat_id
    WHERE m.date >= ?1 AND m.item_type = 0 AND m.associated_message_type = 0
      AND c.style = 45 AND lower(c.chat_identifier) IN (SELECT value FROM json_each(?2))
    ORDER BY m.date, m.ROWID";

pub struct Database {
    connection: Connection,
    path: Utf8PathBuf,
}

pub struct Row {
    pub guid: String,
    /// Nanoseconds since 2001.
    pub date: i64,
    pub is_from_me: bool,
    /// `None` if the body cannot be decoded.
    pub text: Option<String>,
    pub has_failed: bool,
    pub is_imessage: bool,
}

impl Database {
    pub fn open(path: &Utf8Path) -> Result<Self> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::new(
                "no_chat_db",
                format!("{path} does not exist"),
                "Open Messages and sign in, or correct `chat_db` in imessage.json.",
            ));
        }
        // Not `immutable`, which would hide every row that is still in the write-ahead log.
        let opened = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(|connection| {
            connection.busy_timeout(Duration::from_secs(5))?;
            connection.prepare(RECENT)?;
            Ok(connection)
        });
        Ok(Self { connection: opened.map_err(|cause| failure(path, cause))?, path: path.into() })
    }

    /// The rows from `date` on in the chats with these handles, oldest first.
    pub fn since(&self, date: i64, handles: &[String]) -> Result<Vec<Row>, Failure> {
        let row = |row: &rusqlite::Row| {
            let bytes = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_bytes().unwrap_or_default());
            let text = match (bytes(3)?, bytes(4)?) {
                ([], blob @ [_, ..]) => body::decode(blob),
                (text, _) => str::from_utf8(text).ok(),
            };
            Ok(Row {
                guid: row.get(0)?,
                date: row.get(1)?,
                is_from_me: row.get::<_, Option<bool>>(2)?.unwrap_or_default(),
                text: text.map(Into::into),
                has_failed: row.get::<_, Option<bool>>(5)?.unwrap_or_default(),
                is_imessage: bytes(6)? == b"iMessage",
            })
        };
        let rows = self
            .connection
            .prepare(RECENT)
            .and_then(|mut query| query.query_map((date, json!(handles).to_string()), row)?.collect());
        rows.map_err(|cause| failure(&self.path, cause))
    }
}

fn failure(path: &Utf8Path, cause: rusqlite::Error) -> Failure {
    Failure::Blocked(match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => return Failure::Later(format!("{path} is busy")),
        Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied | ErrorCode::AuthorizationForStatementDenied) => {
            Error::new(
                "no_full_disk_access",
                format!("cannot open {path}"),
                "In System Settings > Privacy & Security > Full Disk Access, turn on the app that \
                 runs your agent (the terminal or editor), then restart that app.",
            )
        }
        _ => {
            let cause = cause.to_string();
            let cause = cause.split(" in \n").next().unwrap_or_default();
            Error::new(
                "no_chat_db",
                format!("cannot read {path}: {cause}"),
                "Check that it is the database of Messages.",
            )
        }
    })
}
