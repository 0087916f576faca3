//! A Mac's Messages: a real SQLite file in WAL mode with a live writer, and an `osascript` that records its arguments.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, params};
use serde_json::json;

use super::{Scratch, typedstream};

pub const HANDLE: &str = "+15550100123";
pub const OTHER_HANDLE: &str = "me@example.com";
pub const SECOND: i64 = 1_000_000_000;

/// The columns and indexes of chat.db that matter here. Chat 3 is a group, and chat 4 is somebody else.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF;
    CREATE TABLE chat (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, style INTEGER, chat_identifier TEXT);
    CREATE TABLE message (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, text TEXT, attributedBody BLOB,
        service TEXT, error INTEGER DEFAULT 0, date INTEGER, is_from_me INTEGER DEFAULT 0, item_type INTEGER DEFAULT 0,
        associated_message_type INTEGER DEFAULT 0, is_delivered INTEGER DEFAULT 0, is_auto_reply INTEGER DEFAULT 0,
        balloon_bundle_id TEXT, thread_originator_guid TEXT, cache_has_attachments INTEGER DEFAULT 0);
    CREATE TABLE attachment (ROWID INTEGER PRIMARY KEY AUTOINCREMENT, mime_type TEXT, transfer_name TEXT);
    CREATE TABLE message_attachment_join (message_id INTEGER, attachment_id INTEGER);
    CREATE TABLE chat_message_join (chat_id INTEGER, message_id INTEGER, PRIMARY KEY (chat_id, message_id));
    CREATE INDEX chat_idx_chat_identifier ON chat(chat_identifier);
    CREATE INDEX chat_message_join_idx_chat_id ON chat_message_join(chat_id);
    CREATE INDEX chat_message_join_idx_message_id_only ON chat_message_join(message_id);
    CREATE INDEX message_idx_date ON message(date);
    INSERT INTO chat VALUES (1, 'any;-;+15550100123', 45, '+15550100123'), (2, 'any;-;Me@example.com', 45, 'Me@example.com'),
        (3, 'any;+;chat1', 43, '+15550100123'), (4, 'any;-;+15550100999', 45, '+15550100999');";

/// How messages are stored. All but the first have one Apple ID on both ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    TwoAppleIds,
    Doubled,
    DoubledWithEmptyOwnRow,
    OwnRowOnly,
    UnderOtherAddress,
}

#[derive(Clone)]
pub struct Row {
    pub chat: i64,
    pub is_from_me: bool,
    pub body: Vec<u8>,
    pub date: i64,
    pub service: String,
    pub tapback: i64,
    pub error: i64,
}

impl Row {
    pub fn received(text: &str) -> Self {
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64 - 978_307_200 * SECOND;
        let body = typedstream::encode(text, fastrand::bool());
        Self { chat: 1, is_from_me: false, body, date, service: "iMessage".into(), tapback: 0, error: 0 }
    }

    pub fn sent(text: &str) -> Self {
        Self { is_from_me: true, ..Self::received(text) }
    }
}

pub struct Mac {
    pub db: Connection,
    pub shape: Shape,
    /// The arguments of each call to `osascript`.
    pub calls: Vec<Vec<String>>,
    /// The `error` of a send's row, or `None` to write no row.
    pub send_error: Option<i64>,
    /// Whether a send's row is marked as delivered at once.
    pub delivers: bool,
}

pub struct Messages(Arc<Mutex<Mac>>);

impl Messages {
    /// As a setup leaves it.
    pub fn start(scratch: &Scratch, shape: Shape) -> Self {
        let config = json!({"handle": HANDLE, "other_handles": [OTHER_HANDLE]});
        scratch.write("home/.claude/afk/imessage.json", config.to_string());
        scratch.write("home/.afkswitch/messaging.json", r#"{"transport": "imessage"}"#);
        scratch.script(
            "osascript",
            r#"cd "$HOME"; cat > script; [ -e refusal ] && { cat refusal >&2; exit 1; }
               printf '%s\0' "$@" > call.new; mv call.new call; while [ -e call ]; do sleep 0.01; done"#,
        );
        let db = Connection::open(scratch.write("home/Library/Messages/chat.db", "")).unwrap();
        db.execute_batch(SCHEMA).unwrap();
        let mac = Arc::new(Mutex::new(Mac { db, shape, calls: Vec::new(), send_error: Some(0), delivers: true }));
        let (writer, call) = (Arc::downgrade(&mac), scratch.path("home/call"));
        std::thread::spawn(move || {
            while let Some(mac) = writer.upgrade() {
                // Somebody else is always writing.
                mac.lock().unwrap().insert(&Row { chat: 4, ..Row::received("chatter") });
                if let Ok(arguments) = std::fs::read_to_string(&call) {
                    mac.lock().unwrap().send(arguments.split_terminator('\0').map(Into::into).collect());
                    let _ = std::fs::remove_file(&call);
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        Self(mac)
    }

    pub fn mac(&self) -> MutexGuard<'_, Mac> {
        self.0.lock().unwrap()
    }

    pub fn posts(&self) -> Vec<String> {
        self.mac().calls.iter().map(|arguments| arguments[2].clone()).collect()
    }

    /// The human types this on the phone.
    pub fn reply(&self, typed: &str) {
        let mac = self.mac();
        match mac.shape {
            Shape::TwoAppleIds => mac.insert(&Row::received(typed)),
            Shape::UnderOtherAddress => mac.insert(&Row { chat: 2, ..Row::sent(typed) }),
            _ => mac.store_own(Row::sent(typed)),
        }
    }
}

impl Mac {
    fn send(&mut self, arguments: Vec<String>) {
        if let Some(error) = self.send_error {
            // Messages curls quotes.
            self.store_own(Row {
                service: arguments[3].clone(), error, ..Row::sent(&arguments[2].replace('\'', "’"))
            });
        }
        if self.send_error == Some(0) && self.delivers {
            self.set_on_last("is_delivered = 1");
        }
        self.calls.push(arguments);
    }

    /// Sets columns on the newest row of the human's chat, and returns its guid.
    pub fn set_on_last(&self, columns: &str) -> String {
        let last = "SELECT max(message_id) FROM chat_message_join WHERE chat_id < 3";
        let update = format!("UPDATE message SET {columns} WHERE ROWID = ({last}) RETURNING guid");
        self.db.query_row(&update, [], |row| row.get(0)).unwrap()
    }

    fn store_own(&self, row: Row) {
        let is_empty = self.shape == Shape::DoubledWithEmptyOwnRow;
        self.insert(&Row { body: if is_empty { Vec::new() } else { row.body.clone() }, ..row.clone() });
        if is_empty || self.shape == Shape::Doubled {
            self.insert(&Row { is_from_me: false, date: row.date + 1000, ..row });
        }
    }

    pub fn insert(&self, row: &Row) {
        let insert =
            "INSERT INTO message (guid, attributedBody, service, error, date, is_from_me, associated_message_type)
                      VALUES (hex(randomblob(16)), nullif(?, x''), ?, ?, ?, ?, ?)";
        self.db
            .execute(insert, params![row.body, row.service, row.error, row.date, row.is_from_me, row.tapback])
            .unwrap();
        self.db.execute("INSERT INTO chat_message_join VALUES (?, last_insert_rowid())", [row.chat]).unwrap();
    }
}
