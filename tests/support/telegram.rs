//! A stand-in for Telegram's Bot API, with its habits: one queue, which confirming deletes; a new poll ends the older
//! one with 409; the same offset again is held for 3 s, or gets a short page; taps expire; ids can start again lower.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::Scratch;
use super::http::{self, Request};

pub const SECRET: &str = "AAHfake-secret_0123456789abcdefghijk";
pub const TOKEN: &str = "7000000001:AAHfake-secret_0123456789abcdefghijk";
/// Over 32 bits, as real ones are. A private chat has its user's id.
pub const OWNER: i64 = 5_000_000_042;

#[derive(Clone, Copy)]
pub enum Fault {
    /// An error with this status and description. Nothing is done.
    Refuse(u16, &'static str),
    /// It is done, and the connection closes with no answer.
    LoseAnswer,
    /// It is done, and a gateway answers 504.
    GatewayTimeout,
    /// It is done, and no answer ever comes.
    Hang,
    /// It is done, and the answer comes once the test calls `release_answers`.
    AnswerWhenReleased,
}

#[derive(Default)]
pub struct Cloud {
    pub has_topics: bool,
    pub webhook: String,
    pub is_blocked: bool,
    /// At most this many updates in a page.
    pub page: usize,
    pub next_update: i64,
    pub queue: VecDeque<Value>,
    /// The chat as the phone shows it. A post of the bot's keeps the arguments that sent it.
    pub messages: Vec<Value>,
    pub topics: Vec<(i64, String)>,
    /// Each method, with its arguments.
    pub calls: Vec<(String, Value)>,
    pub conflicts: usize,
    /// Polls that were held for repeating an offset.
    pub throttled: usize,
    faults: HashMap<&'static str, VecDeque<Fault>>,
    last_poll: Option<(i64, Instant)>,
    polls: usize,
    /// The poll that is waiting, if it is a long one.
    long_poll: Option<usize>,
    last_id: i64,
    are_answers_released: bool,
    /// The machine's state file, and what it held at the last unhurried reply.
    presence: (PathBuf, Vec<u8>),
}

#[derive(Clone)]
pub struct Telegram {
    pub url: String,
    shared: Arc<(Mutex<Cloud>, Condvar)>,
}

type Answer = Result<Value, (u16, String)>;

fn refuse(status: u16, description: &str) -> Answer {
    Err((status, description.into()))
}

fn clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

impl Telegram {
    pub fn start(has_topics: bool) -> Self {
        let cloud = Cloud { has_topics, page: 100, next_update: 800_000_000, last_id: 7, ..Cloud::default() };
        let server = Self { url: String::new(), shared: Arc::new((Mutex::new(cloud), Condvar::new())) };
        Self { shared: server.shared.clone(), url: http::serve(move |request| server.answer(request)) }
    }

    pub fn configure(&self, scratch: &mut Scratch) {
        let config = json!({"chat_id": OWNER, "user_id": OWNER, "api_url": self.url});
        scratch.write("home/.claude/afk/telegram.json", config.to_string());
        scratch.write("home/.afkswitch/messaging.json", r#"{"transport": "telegram"}"#);
        scratch.set("TELEGRAM_BOT_TOKEN", TOKEN);
        self.cloud().presence.0 = scratch.path("home/.afkswitch/state.json");
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.shared.0.lock().unwrap()
    }

    pub fn inject(&self, method: &'static str, faults: &[Fault]) {
        self.cloud().faults.insert(method, faults.iter().copied().collect());
    }

    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.cloud().calls.iter().filter(|(name, _)| name == method).map(|(_, arguments)| arguments.clone()).collect()
    }

    pub fn sent(&self) -> Vec<Value> {
        self.cloud().messages.iter().filter(|message| message["from"]["is_bot"] == true).cloned().collect()
    }

    pub fn posts(&self) -> Vec<String> {
        self.sent().iter().map(|post| post["text"].as_str().unwrap().into()).collect()
    }

    /// The last one with these words.
    #[track_caller]
    pub fn post(&self, words: &str) -> Value {
        let found = self.sent().into_iter().rfind(|post| post["text"].as_str().unwrap().contains(words));
        found.unwrap_or_else(|| panic!("no {words:?} in {:?}", self.posts()))
    }

    pub fn release_answers(&self) {
        self.cloud().are_answers_released = true;
        self.shared.1.notify_all();
    }

    pub fn is_long_polled(&self) -> bool {
        self.cloud().long_poll.is_some()
    }

    pub fn push(&self, kind: &str, body: Value) {
        self.cloud().push(kind, body);
        self.shared.1.notify_all();
    }

    /// A message of the owner's, but for what `fields` say.
    pub fn send(&self, fields: Value) -> Value {
        let mut cloud = self.cloud();
        let from = json!({"id": OWNER, "is_bot": false, "first_name": "Owner", "username": "owner"});
        let mut message = cloud.add(merged(json!({"from": from}), fields));
        if let (Some(topic), None) = (message["message_thread_id"].as_i64(), message.get("reply_to_message")) {
            message["reply_to_message"] = json!({"message_id": topic, "forum_topic_created": {"name": "a topic"}});
        }
        cloud.push("message", message.clone());
        self.shared.1.notify_all();
        message
    }

    /// Plain words, in the topic of `post` if it has one.
    pub fn beside(&self, post: &Value, words: &str) -> Value {
        self.send(merged(topic(post), json!({"text": words})))
    }

    pub fn quote(&self, post: &Value, words: &str) -> Value {
        self.send(merged(topic(post), json!({"text": words, "reply_to_message": post})))
    }

    /// Plain words in the newest topic, or in the chat if there is none.
    pub fn reply(&self, words: &str) -> Value {
        let newest = self.cloud().topics.last().map(|(id, _)| *id);
        self.beside(&json!({"message_thread_id": newest}), words)
    }

    /// Dates are whole seconds, and a test may leave, reply and return within one. This reply's second ends after the
    /// last change of presence and before the next, with a margin for the coarse times of files.
    pub fn reply_unhurried(&self, words: &str) {
        let (state, margin) = (std::fs::read(&self.cloud().presence.0).unwrap(), Duration::from_millis(20));
        if std::mem::replace(&mut self.cloud().presence.1, state.clone()) != state {
            let next = Duration::from_secs((clock() + margin).as_secs() + 1);
            std::thread::sleep((next + margin).saturating_sub(clock()));
        }
        let newest = json!({"message_thread_id": self.cloud().topics.last().map(|(id, _)| *id)});
        self.send(merged(topic(&newest), json!({"text": words, "date": (clock() - margin).as_secs() - 1})));
    }

    pub fn tap(&self, user: i64, post: &Value, data: &str) {
        let id = format!("query{}", self.cloud().next_update);
        self.push("callback_query", json!({"id": id, "from": {"id": user}, "message": post, "data": data}));
    }

    /// As happens to those that nobody fetches for 150 s.
    pub fn expire_taps(&self) {
        self.cloud().queue.retain(|update| update.get("callback_query").is_none());
    }

    /// What any other program's poll does.
    pub fn rival_polls(&self) {
        let mut cloud = self.cloud();
        (cloud.polls, cloud.long_poll) = (cloud.polls + 1, None);
        self.shared.1.notify_all();
    }

    fn answer(&self, request: Request) -> Option<String> {
        let (token, method) = request.path.strip_prefix("/bot").unwrap().split_once('/').unwrap();
        let arguments: Value = serde_json::from_slice(&request.body).unwrap();
        assert_eq!(request.headers["content-type"], "application/json");
        let mut cloud = self.cloud();
        cloud.calls.push((method.into(), arguments.clone()));
        let fault = cloud.faults.get_mut(method).and_then(VecDeque::pop_front);
        let answer = match fault {
            _ if token != TOKEN => refuse(401, "Unauthorized"),
            Some(Fault::Refuse(status, description)) => refuse(status, &description.replace("{path}", &request.path)),
            _ if method == "getUpdates" => self.poll(cloud, &arguments),
            Some(Fault::AnswerWhenReleased) => {
                let answer = cloud.perform(method, arguments);
                drop(self.shared.1.wait_while(cloud, |cloud| !cloud.are_answers_released));
                answer
            }
            _ => cloud.perform(method, arguments),
        };
        let (status, body) = match (answer, fault) {
            (_, Some(Fault::Hang)) => return None,
            (_, Some(Fault::GatewayTimeout)) => return Some(http::response(504, "server: nginx", "Gateway Time-out")),
            (_, Some(Fault::LoseAnswer)) => return Some(String::new()),
            (Ok(result), _) => (200, json!({"ok": true, "result": result})),
            (Err((429, why)), _) => {
                (429, json!({"ok": false, "error_code": 429, "description": why, "parameters": {"retry_after": 2}}))
            }
            (Err((status, why)), _) => (status, json!({"ok": false, "error_code": status, "description": why})),
        };
        Some(http::response(status, "content-type: application/json", &body.to_string()))
    }

    fn poll(&self, mut cloud: MutexGuard<'_, Cloud>, arguments: &Value) -> Answer {
        if !cloud.webhook.is_empty() {
            return refuse(409, "Conflict: can't use getUpdates method while webhook is active");
        }
        let (offset, asked) = (arguments["offset"].as_i64().unwrap_or(0), arguments["timeout"].as_u64().unwrap_or(0));
        assert!(offset >= 0 && arguments["allowed_updates"].is_array(), "{arguments}");
        let again = cloud.last_poll.replace((offset, Instant::now())).filter(|(last, _)| *last == offset);
        let is_within = |millis| again.is_some_and(|(_, at)| at.elapsed().as_millis() < millis);
        let timeout = if is_within(3000) { asked.clamp(3, 50) } else { asked.min(50) };
        let limit = if is_within(500) { 1 } else { cloud.page };
        if offset <= cloud.next_update + 10 {
            cloud.queue.retain(|update| update["update_id"].as_i64().unwrap() >= offset);
        }
        cloud.throttled += usize::from(timeout > asked && cloud.queue.is_empty());
        cloud.polls += 1;
        let own = cloud.polls;
        cloud.long_poll = (asked > 0).then_some(own);
        self.shared.1.notify_all();
        let waits = |cloud: &mut Cloud| cloud.polls == own && cloud.queue.is_empty();
        let (mut cloud, _) = self.shared.1.wait_timeout_while(cloud, Duration::from_secs(timeout), waits).unwrap();
        if cloud.polls != own {
            cloud.conflicts += 1;
            return refuse(409, "Conflict: terminated by other getUpdates request");
        }
        cloud.long_poll = None;
        Ok(cloud.queue.iter().take(limit).cloned().collect())
    }
}

fn topic(post: &Value) -> Value {
    match post["message_thread_id"].as_i64() {
        Some(topic) => json!({"message_thread_id": topic, "is_topic_message": true}),
        None => json!({}),
    }
}

impl Cloud {
    fn push(&mut self, kind: &str, body: Value) {
        self.queue.push_back(json!({"update_id": self.next_update, kind: body}));
        self.next_update += 1;
    }

    fn add(&mut self, fields: Value) -> Value {
        self.last_id += 1;
        let base =
            json!({"message_id": self.last_id, "date": clock().as_secs(), "chat": {"id": OWNER, "type": "private"}});
        self.messages.push(merged(base, fields));
        self.messages.last().unwrap().clone()
    }

    fn perform(&mut self, method: &str, arguments: Value) -> Answer {
        let is_topic = |id: &Value| self.topics.iter().any(|(topic, _)| id == topic);
        match method {
            "getMe" => {
                Ok(json!({"id": 7_000_000_001_i64, "username": "afk_bot", "has_topics_enabled": self.has_topics}))
            }
            "getWebhookInfo" => Ok(json!({"url": self.webhook, "pending_update_count": self.queue.len()})),
            "setMyCommands" | "answerCallbackQuery" => Ok(true.into()),
            _ if arguments["chat_id"] != OWNER => refuse(400, "Bad Request: chat not found"),
            _ if self.is_blocked => refuse(403, "Forbidden: bot was blocked by the user"),
            "sendChatAction" => Ok(true.into()),
            "createForumTopic" if !self.has_topics => refuse(400, "Bad Request: the chat is not a forum"),
            "createForumTopic" => {
                self.last_id += 1;
                self.topics.push((self.last_id, arguments["name"].as_str().unwrap().into()));
                Ok(json!({"message_thread_id": self.last_id, "name": arguments["name"]}))
            }
            "sendMessage" if arguments.get("message_thread_id").is_some_and(|id| !is_topic(id)) => {
                refuse(400, "Bad Request: message thread not found")
            }
            "sendMessage" if arguments["text"].as_str().unwrap().chars().count() > 4096 => {
                refuse(400, "Bad Request: message is too long")
            }
            "sendMessage" => {
                Ok(self.add(merged(arguments, json!({"from": {"id": 7_000_000_001_i64, "is_bot": true}}))))
            }
            "editMessageReplyMarkup" | "setMessageReaction" => {
                match self.messages.iter_mut().find(|message| message["message_id"] == arguments["message_id"]) {
                    Some(message) => *message = merged(message.take(), arguments),
                    None => return refuse(400, "Bad Request: message not found"),
                }
                Ok(true.into())
            }
            _ => refuse(404, "Not Found"),
        }
    }
}
