//! A stand-in for Slack's MCP server, with the habits that others have recorded of it.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::http;

pub const ME: &str = "U01234ABCDE";
pub const DM: &str = "D01234ABCDE";

struct Said {
    ts: String,
    thread: String,
    user: String,
    text: String,
    is_posted: bool,
}

#[derive(Clone, Default)]
pub struct SlackMcp(Arc<Mutex<Vec<Said>>>);

impl SlackMcp {
    fn add(&self, thread: Option<&str>, user: &str, text: &str, is_posted: bool) -> String {
        let mut all = self.0.lock().unwrap();
        let last = all.last().map_or(0, |last| last.ts.replace('.', "").parse().unwrap());
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros().max(last + 1);
        let ts = format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
        all.push(Said {
            thread: thread.unwrap_or(&ts).into(),
            ts: ts.clone(),
            user: user.into(),
            text: text.into(),
            is_posted,
        });
        ts
    }

    /// In the newest thread.
    pub fn reply(&self, user: &str, text: &str) {
        let root = self.0.lock().unwrap().iter().rfind(|said| said.ts == said.thread).unwrap().ts.clone();
        self.add(Some(&root), user, text, false);
    }

    /// As the phone shows them.
    pub fn posts(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().filter(|said| said.is_posted).map(|said| said.text.clone()).collect()
    }

    pub fn delete_all(&self) {
        self.0.lock().unwrap().clear();
    }

    pub fn call(&self, tool: &str, arguments: &Value) -> Result<String, String> {
        let text = |name: &str| arguments[name].as_str();
        let exists = |ts| self.0.lock().unwrap().iter().any(|said| said.ts == ts);
        match (tool, text("channel_id")) {
            (_, _) if text("thread_ts").or(text("message_ts")).is_some_and(|ts| !exists(ts)) => {
                Err("execution_failed: thread_not_found".into())
            }
            ("slack_send_message", Some(DM | ME)) => {
                let ts = self.add(text("thread_ts"), ME, &rendered(text("message").unwrap()), true);
                let context = json!({"message_ts": ts, "channel_id": DM});
                Ok(json!({"message_link": "https://acme.example/", "message_context": context}).to_string())
            }
            ("slack_send_message_draft", _) => Ok(json!({"draft_id": "Dr1"}).to_string()),
            ("slack_read_thread", Some(DM)) => Ok(self.read(arguments).to_string()),
            _ => Err("execution_failed: channel_not_found".into()),
        }
    }

    /// The newest page comes first, which is the order in which a careless reader loses replies.
    fn read(&self, arguments: &Value) -> Value {
        let (all, text) = (self.0.lock().unwrap(), |name: &str| arguments[name].as_str().unwrap_or_default());
        let thread = all.iter().filter(|said| said.thread == text("message_ts"));
        let (parent, mut replies): (Vec<_>, Vec<_>) = thread.partition(|said| said.ts == said.thread);
        replies.retain(|said| *said.ts > *text("oldest") && (text("cursor").is_empty() || *said.ts < *text("cursor")));
        let page = replies.split_off(replies.len().saturating_sub(arguments["limit"].as_u64().unwrap_or(100) as usize));
        let block = |said: &Said| {
            let Said { user, ts, .. } = said;
            let body =
                said.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('🤖', ":robot_face:");
            let trailer = if said.is_posted { "\n*Sent using* <@U0APP|Claude>" } else { "" };
            match text("response_format") {
                "concise" => format!("> A name: {body}\n"),
                _ => format!(
                    "From: A name ({user})\nTime: 2026-09-21 16:13:20 CEST\nMessage TS: {ts}\n{body}{trailer}\n\n"
                ),
            }
        };
        let mut messages = format!("=== THREAD PARENT MESSAGE ===\n{}", block(parent[0]));
        messages += &match page.len() {
            0 => "No thread messsages\n".into(),
            total => format!("=== THREAD REPLIES ({total} total) ===\n\n"),
        };
        for (number, said) in (1..).zip(&page) {
            messages += &format!("--- Reply {number} of {} ---\n{}", page.len(), block(said));
        }
        let more = match replies.is_empty() {
            true => "There are no more messages in this thread.\n".into(),
            false => format!("There are more messages. To view the next page, use cursor: `{}`\n", page[0].ts),
        };
        json!({"messages": messages, "pagination_info": more})
    }

    /// Serves it over MCP's HTTP transport, and returns the address.
    pub fn serve(&self) -> String {
        let slack = self.clone();
        http::serve(move |request| {
            let Ok(asked) = serde_json::from_slice::<Value>(&request.body) else {
                return Some(http::response(405, "allow: POST", ""));
            };
            let (params, tool) = (&asked["params"], |name| json!({"name": name, "inputSchema": {"type": "object"}}));
            let mut answer = match asked["method"].as_str().unwrap() {
                _ if asked["id"].is_null() => return Some(http::response(202, "allow: POST", "")),
                "initialize" => json!({"result": {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "stand-in", "version": "1"},
                }}),
                "tools/list" => json!({"result": {"tools": [tool("slack_send_message"), tool("slack_read_thread")]}}),
                "tools/call" => {
                    let result = slack.call(params["name"].as_str().unwrap(), &params["arguments"]);
                    let (Ok(text) | Err(text)) = &result;
                    json!({"result": {"content": [{"type": "text", "text": text}], "isError": result.is_err()}})
                }
                _ => json!({"error": {"code": -32601, "message": "no such method"}}),
            };
            (answer["jsonrpc"], answer["id"]) = ("2.0".into(), asked["id"].clone());
            Some(http::response(200, "content-type: application/json", &answer.to_string()))
        })
    }
}

/// Enough of Markdown to lose what is not escaped.
fn rendered(markdown: &str) -> String {
    let (mut chars, mut shown) = (markdown.chars().peekable(), String::new());
    while let Some(c) = chars.next() {
        match c {
            '\\' => shown.push(chars.next_if(char::is_ascii_punctuation).unwrap_or(c)),
            '*' | '`' | '~' | '<' => {}
            _ => shown.push(c),
        }
    }
    shown
}
