//! A Slack on loopback, with the behaviours that Slack documents or its users report, and faults on request.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc2822;

use super::Scratch;
use super::http::{self, Request};

pub const HUMAN: &str = "U0HUMAN";
pub const BOT_TOKEN: &str = "xoxb-secret";
pub const USER_TOKEN: &str = "xoxp-secret";
pub const POST: &str = "chat.postMessage";
pub const READ: &str = "conversations.replies";
pub const HISTORY: &str = "conversations.history";
pub const REACT: &str = "reactions.add";

/// In a message, this is served as half of a surrogate pair.
pub const HALF_EMOJI: &str = "(half an emoji)";

/// What happens to one call. Those named `After` take effect first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    RetryAfter(u64),
    Status500,
    HangUp,
    Hang,
    Error(&'static str),
    Status500After,
    HangUpAfter,
    HangAfter,
    InternalErrorAfter,
    /// The connection closes, and the post shows only when the test calls `land_late_posts`.
    LandsLate,
}

pub type Form = HashMap<String, String>;

#[derive(Default)]
pub struct Workspace {
    pub messages: Vec<Value>,
    pub calls: Vec<(String, Form, Instant)>,
    pub faults: HashMap<&'static str, VecDeque<Fault>>,
    /// Reads that went over the tier.
    pub refused_reads: usize,
    pub has_no_limit: bool,
    /// At most this many messages in a page, if that is fewer than usual.
    pub page_size: Option<usize>,
    /// As for an app or a token that Slack gives no metadata.
    pub drops_metadata: bool,
    /// A proxy on the way answers 403 to each post that has these words.
    pub forbidden_words: Option<&'static str>,
    /// How far Slack's clock is behind this machine's.
    pub clock_lag: Duration,
    /// The size of all answers to reads so far.
    pub bytes_read: usize,
    late_posts: Vec<Value>,
    /// The file in which afkswitch books its reads, and how long a read takes once that no longer counts.
    hurry: Option<(PathBuf, Duration)>,
    last_micros: u128,
}

pub struct Slack {
    pub url: String,
    workspace: Arc<Mutex<Workspace>>,
}

impl Slack {
    pub fn start() -> Self {
        let workspace = Arc::<Mutex<Workspace>>::default();
        let served = workspace.clone();
        let url = http::serve(move |request| {
            let hurry = served.lock().unwrap().hurry.clone().filter(|_| request.path.contains("/conversations."));
            if let Some((ledger, time)) = hurry {
                std::thread::sleep(time);
                let _ = std::fs::remove_file(ledger);
            }
            served.lock().unwrap().serve(&request)
        });
        Self { url: url + "/api", workspace }
    }

    /// Lifts the rate limit on both sides, so that a poll takes only this long.
    pub fn hurry(&self, scratch: &Scratch, poll: Duration) {
        let mut workspace = self.workspace();
        workspace.hurry = Some((scratch.path("home/.afkswitch/slack-pace.json"), poll));
        workspace.has_no_limit = true;
    }

    /// As a setup leaves it.
    pub fn configure(&self, scratch: &mut Scratch) {
        let config =
            json!({"user_id": HUMAN, "channel_id": "D0BOT", "workspace_host": "acme.slack.com", "api_url": self.url});
        scratch.write("home/.claude/afk/slack.json", config.to_string());
        scratch.write("home/.afkswitch/messaging.json", r#"{"transport": "slack"}"#);
        scratch.set("SLACK_BOT_TOKEN", BOT_TOKEN);
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }

    pub fn inject(&self, method: &'static str, faults: &[Fault]) {
        self.workspace().faults.entry(method).or_default().extend(faults);
    }

    pub fn calls(&self, method: &str) -> Vec<(Form, Instant)> {
        self.workspace().calls.iter().filter(|call| call.0 == method).map(|call| (call.1.clone(), call.2)).collect()
    }

    /// What was posted through the API, as it was sent: all of it, or one thread's.
    pub fn posts(&self, thread: Option<&str>) -> Vec<String> {
        let is_in = |message: &&Value| thread.is_none_or(|ts| message["ts"] == ts || message["thread_ts"] == ts);
        self.workspace()
            .messages
            .iter()
            .filter(is_in)
            .filter_map(|message| Some(message["sent"].as_str()?.into()))
            .collect()
    }

    /// The newest thread with a post that has these words.
    pub fn thread(&self, words: &str) -> Option<String> {
        let workspace = self.workspace();
        let post = workspace
            .messages
            .iter()
            .rfind(|message| message["sent"].as_str().is_some_and(|sent| sent.contains(words)))?;
        post.get("thread_ts").unwrap_or(&post["ts"]).as_str().map(Into::into)
    }

    /// The human types this in a thread.
    pub fn reply(&self, thread: &str, typed: &str) {
        let escaped = typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        self.add(json!({"user": HUMAN, "thread_ts": thread, "text": stored(&escaped)}));
    }

    /// The human types this in the DM itself.
    pub fn say(&self, typed: &str) {
        self.add(json!({"user": HUMAN, "text": stored(typed)}));
    }

    /// The human changes the words of their latest message that reads `old`.
    pub fn edit(&self, old: &str, new: &str) {
        let mut workspace = self.workspace();
        let message = workspace.messages.iter_mut().rfind(|it| it["text"] == old && it["user"] == HUMAN).unwrap();
        message["edited"] = json!({"user": HUMAN, "ts": message["ts"]});
        message["text"] = json!(stored(new));
    }

    /// When each read was made, of either kind.
    pub fn reads(&self) -> Vec<Instant> {
        self.workspace().calls.iter().filter(|call| [READ, HISTORY].contains(&&*call.0)).map(|call| call.2).collect()
    }

    pub fn land_late_posts(&self) {
        let mut workspace = self.workspace();
        for post in std::mem::take(&mut workspace.late_posts) {
            workspace.add(post);
        }
    }

    pub fn add(&self, message: Value) {
        self.workspace().add(message);
    }
}

/// Text as Slack hands it back.
fn stored(text: &str) -> String {
    let wrapped = |word: &str| if word.starts_with("https://") { format!("<{word}>") } else { word.into() };
    text.split(' ').map(wrapped).collect::<Vec<_>>().join(" ").replace('🤖', ":robot_face:").replace('👍', ":+1:")
}

impl Workspace {
    fn serve(&mut self, request: &Request) -> Option<String> {
        let method = request.path.trim_start_matches("/api/");
        let form: Form = form_urlencoded::parse(&request.body).into_owned().collect();
        self.calls.push((method.into(), form.clone(), Instant::now()));
        let in_a_minute =
            self.calls.iter().filter(|call| call.0 == method && call.2.elapsed() < Duration::from_secs(60)).count();
        let mut fault = self.faults.get_mut(method).and_then(VecDeque::pop_front).unwrap_or(Fault::None);
        if [READ, HISTORY].contains(&method) && in_a_minute > 50 && !self.has_no_limit {
            self.refused_reads += 1;
            fault = Fault::RetryAfter(30);
        }
        if self.forbidden_words.is_some_and(|words| form.get("text").is_some_and(|text| text.contains(words))) {
            return Some(http::response(403, "content-type: text/html", "<h1>Blocked by policy</h1>"));
        }
        let takes_effect = fault == Fault::None || fault == Fault::LandsLate || format!("{fault:?}").ends_with("After");
        let done = takes_effect.then(|| self.call(method, request, &form));
        if fault == Fault::LandsLate {
            self.late_posts.extend(self.messages.pop());
        }
        if let (Some(Ok(page)), true) = (&done, [READ, HISTORY].contains(&method)) {
            self.bytes_read += page.to_string().len();
        }
        let date = OffsetDateTime::from(SystemTime::now() - self.clock_lag).format(&Rfc2822).unwrap();
        let headers = format!("content-type: application/json\r\ndate: {}", date.replace("+0000", "GMT"));
        let json = |body: Value| http::response(200, &headers, &body.to_string().replace(HALF_EMOJI, "\\ud83d"));
        Some(match fault {
            Fault::None => {
                json(done?.unwrap_or_else(|error| json!({"ok": false, "error": error, "needed": "im:history"})))
            }
            Fault::RetryAfter(seconds) => {
                http::response(429, &format!("Retry-After: {seconds}"), r#"{"ok":false,"error":"ratelimited"}"#)
            }
            Fault::Status500 | Fault::Status500After => {
                http::response(503, "content-type: text/html", "<h1>Sorry</h1>")
            }
            Fault::HangUp | Fault::HangUpAfter | Fault::LandsLate => String::new(),
            Fault::Hang | Fault::HangAfter => return None,
            Fault::Error(code) => json(json!({"ok": false, "error": code})),
            Fault::InternalErrorAfter => json(json!({"ok": false, "error": "internal_error"})),
        })
    }

    fn call(&mut self, method: &str, request: &Request, form: &Form) -> Result<Value, &'static str> {
        let (user, channel) =
            match request.headers.get("authorization").ok_or("not_authed")?.trim_start_matches("Bearer ") {
                "xoxb-no-history" if [READ, HISTORY].contains(&method) => return Err("missing_scope"),
                BOT_TOKEN | "xoxb-no-history" => ("U0BOT", "D0BOT"),
                USER_TOKEN => (HUMAN, "D0SELF"),
                _ => return Err("invalid_auth"),
            };
        if request.headers.get("content-type").is_some_and(|kind| kind.contains("json")) && method == READ {
            return Err("invalid_arguments");
        }
        // The manifest has no scope to read a channel.
        if form.get("channel").is_some_and(|named| named == "C0TEAM") {
            return if method == POST { Ok(json!({"ok": true, "ts": "1.2"})) } else { Err("missing_scope") };
        }
        if form.get("channel").is_some_and(|named| named != channel) {
            return Err("channel_not_found");
        }
        let thread = form.get("thread_ts").or(form.get("ts"));
        if thread.is_some_and(|ts| self.messages.iter().all(|message| message["ts"] != *ts)) {
            return Err("thread_not_found");
        }
        Ok(match method {
            "auth.test" => json!({"ok": true, "url": "https://acme.slack.com/", "user_id": user}),
            "conversations.open" if form["users"] == HUMAN => json!({"ok": true, "channel": {"id": channel}}),
            "conversations.open" => return Err("user_not_found"),
            POST if form["text"].chars().count() > 4000 => return Err("msg_too_long"),
            POST => {
                let mut message = json!({"user": user, "text": stored(&form["text"]), "sent": form["text"]});
                // Reports differ on whether a user token's posts have a bot_id. Without one is the harder case.
                let optional = [("bot_id", (user != HUMAN).then_some("B0BOT")), ("thread_ts", thread.map(|ts| &**ts))];
                let broadcast = ("subtype", form.get("reply_broadcast").map(|_| "thread_broadcast"));
                for (name, value) in optional.into_iter().chain([broadcast]) {
                    value.inspect(|value| message[name] = json!(value));
                }
                if let (Some(metadata), false) = (form.get("metadata"), self.drops_metadata) {
                    message["metadata"] = serde_json::from_str(metadata).map_err(|_| "invalid_metadata_format")?;
                }
                json!({"ok": true, "channel": channel, "ts": self.add(message)})
            }
            READ | HISTORY => self.page(thread, form),
            REACT => json!({"ok": true}),
            _ => return Err("unknown_method"),
        })
    }

    /// A thread five at a time, since a page may be short while more remain. The DM comes newest first.
    fn page(&self, thread: Option<&String>, form: &Form) -> Value {
        let is_wanted = |message: &&Value| {
            let is_new = form.get("oldest").is_none_or(|oldest| message["ts"].as_str().unwrap() > oldest.as_str());
            is_new && message["thread_ts"].as_str() == thread.map(|ts| &**ts)
        };
        let mut wanted: Vec<_> = self.messages.iter().filter(is_wanted).collect();
        if thread.is_none() {
            wanted.reverse();
        }
        let start: usize = form.get("cursor").map_or(0, |cursor| cursor.parse().unwrap());
        let limit = form.get("limit").map_or(100, |limit| limit.parse::<usize>().unwrap());
        let limit = limit.min(self.page_size.unwrap_or(limit));
        let end = wanted.len().min(start + if thread.is_some() { limit.min(5) } else { limit });
        let parent = self.messages.iter().filter(|message| thread.is_some_and(|ts| message["ts"] == *ts));
        let mut threads = HashMap::<_, Vec<_>>::new();
        self.messages.iter().for_each(|reply| threads.entry(reply["thread_ts"].as_str()).or_default().push(reply));
        let shown = |message: &Value| {
            let mut shown = message.as_object().unwrap().clone();
            let replies = threads.get(&message["ts"].as_str()).map_or(&[][..], Vec::as_slice);
            if let Some(latest) = replies.last() {
                shown.insert("thread_ts".into(), message["ts"].clone());
                shown.insert("latest_reply".into(), latest["ts"].clone());
                shown.insert("reply_count".into(), replies.len().into());
            }
            shown.retain(|key, _| key != "sent" && (key != "metadata" || form.contains_key("include_all_metadata")));
            shown
        };
        let messages: Vec<_> = parent.chain(wanted[start..end].iter().copied()).map(shown).collect();
        let next = if end < wanted.len() { end.to_string() } else { String::new() };
        json!({"ok": true, "messages": messages, "has_more": end < wanted.len(), "response_metadata": {"next_cursor": next}})
    }

    fn add(&mut self, mut message: Value) -> Value {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap() - self.clock_lag;
        self.last_micros = (self.last_micros + 1).max(now.as_micros());
        message["ts"] = json!(format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000));
        self.messages.push(message.clone());
        message["ts"].take()
    }
}
