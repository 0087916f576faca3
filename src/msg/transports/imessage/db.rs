//! Reads chat.db while Messages is writing to it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use rusqlite::{Connection, ErrorCode as Sqlite, OpenFlags};
use serde_json::json;

use super::body;
use crate::msg::protocol::types::Failure;
use crate::sys::error::{Error, ErrorCode, Result};

/// Style 45 is a one-to-one chat, and the two zeros leave out events and tapbacks. CROSS JOIN keeps the date index
/// outermost, so that a poll costs the same however long the history is. It takes every column, since older systems lack some.
const RECENT: &str = "
    SELECT m.*
    FROM message m
    CROSS JOIN chat_message_join j ON j.message_id = m.ROWID
    CROSS JOIN chat c ON c.ROWID = j.chat_id
    WHERE m.date >= ?1 AND m.item_type = 0 AND m.associated_message_type = 0
      AND c.style = 45 AND lower(c.chat_identifier) IN (SELECT value FROM json_each(?2))
    ORDER BY m.date, m.ROWID";
const ATTACHMENTS: &str = "
    SELECT coalesce(a.transfer_name, a.mime_type, 'file')
    FROM message_attachment_join j JOIN attachment a ON a.ROWID = j.attachment_id WHERE j.message_id = ?1";

/// A read-only connection to chat.db.
pub struct Database {
    connection: Mutex<Connection>,
    path: Utf8PathBuf,
}

/// One row of the `message` table.
#[derive(Default)]
pub struct Row {
    /// Rises in the order of arrival.
    pub id: i64,
    pub guid: String,
    /// Nanoseconds since 2001.
    pub date: i64,
    pub is_from_me: bool,
    /// `None` if the body cannot be decoded.
    pub text: Option<String>,
    pub attachments: Vec<String>,
    /// The guid of what an inline reply answers.
    pub quotes: Option<String>,
    pub has_failed: bool,
    pub is_delivered: bool,
    pub is_imessage: bool,
    /// Messages itself says that nobody typed it.
    pub is_automatic: bool,
    pub is_link_preview: bool,
}

impl Database {
    pub fn open(path: &Utf8Path) -> Result<Self> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::new(
                ErrorCode::NoChatDb,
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
        Ok(Self { connection: Mutex::new(opened.map_err(|cause| failure(path, cause))?), path: path.into() })
    }

    /// The rows from `date` on in the chats with these handles, oldest first.
    pub fn since(&self, date: i64, handles: &[String]) -> Result<Vec<Row>, Failure> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let names = |id: i64| {
            connection.prepare(ATTACHMENTS)?.query_map([id], |row| row.get(0))?.collect::<Result<Vec<_>, _>>()
        };
        let row = |row: &rusqlite::Row| {
            let bytes = |column| row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default();
            let is = |column| row.get::<_, bool>(column).unwrap_or_default();
            let text = match (bytes("text"), bytes("attributedBody")) {
                ([], blob @ [_, ..]) => body::decode(blob),
                (text, _) => str::from_utf8(text).ok(),
            };
            // U+FFFC stands for an attachment.
            let count = text.unwrap_or_default().matches('\u{fffc}').count().max(is("cache_has_attachments").into());
            let id = row.get("ROWID")?;
            let named = (count > 0).then(|| names(id).ok()).flatten().filter(|names| !names.is_empty());
            Ok(Row {
                id,
                guid: row.get("guid")?,
                date: row.get("date")?,
                is_from_me: is("is_from_me"),
                text: text.map(Into::into),
                attachments: named.unwrap_or_else(|| vec!["attachment".into(); count]),
                quotes: row.get::<_, String>("thread_originator_guid").ok().filter(|guid| !guid.is_empty()),
                has_failed: is("error"),
                is_delivered: is("is_delivered"),
                is_imessage: bytes("service") == b"iMessage",
                is_automatic: is("is_auto_reply") || is("is_system_message") || is("is_service_message"),
                is_link_preview: bytes("balloon_bundle_id").ends_with(b"URLBalloonProvider"),
            })
        };
        let rows = connection
            .prepare(RECENT)
            .and_then(|mut query| query.query_map((date, json!(handles).to_string()), row)?.collect());
        rows.map_err(|cause| failure(&self.path, cause))
    }
}

fn failure(path: &Utf8Path, cause: rusqlite::Error) -> Failure {
    Failure::Blocked(match cause.sqlite_error_code() {
        Some(Sqlite::DatabaseBusy | Sqlite::DatabaseLocked) => return Failure::Later(format!("{path} is busy")),
        Some(Sqlite::CannotOpen | Sqlite::PermissionDenied | Sqlite::AuthorizationForStatementDenied) => Error::new(
            ErrorCode::NoFullDiskAccess,
            format!("cannot open {path}"),
            "In System Settings > Privacy & Security > Full Disk Access, turn on the app that \
                 runs your agent (the terminal or editor), then restart that app.",
        ),
        _ => {
            let cause = cause.to_string();
            let cause = cause.split(" in \n").next().unwrap_or_default();
            Error::new(
                ErrorCode::NoChatDb,
                format!("cannot read {path}: {cause}"),
                "Check that it is the database of Messages.",
            )
        }
    })
}
