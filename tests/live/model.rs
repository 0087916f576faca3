//! A scripted model on loopback. It speaks the API of each host, and keeps what it was sent.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::http;

/// One answer of the model's.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// A tool and its input. For Codex's default model, a command is wrapped in a script.
    Call(&'static str, Value),
    /// JavaScript for the `exec` tool, from which Codex's default model calls the others.
    Script(String),
    /// An API error, with its HTTP status and message.
    Fail(u16, &'static str),
}

pub fn say(text: &str) -> Step {
    Step::Say(text.into())
}

/// Given a request, a step that comes before the script's.
pub type Reflex = fn(&Value) -> Option<Step>;

#[derive(Default)]
struct Shared {
    reflex: Option<Reflex>,
    failure: Option<String>,
    script: VecDeque<Step>,
    requests: Vec<Value>,
    asides: Vec<Value>,
}

/// A server that answers each request with the next step of its script, and with "ok" when there is none.
pub struct Model {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Model {
    pub fn start() -> Self {
        let shared = Arc::<Mutex<Shared>>::default();
        let kept = shared.clone();
        let url = http::serve(move |request| {
            let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let mut shared = kept.lock().unwrap();
            let is_gemini = request.path.contains("/models/");
            if is_gemini && !request.path.contains(":stream") {
                // Token counts and summaries.
                let mut whole = gemini(say("ok")).remove(0);
                whole["totalTokens"] = 10.into();
                return Some(http::response(200, "content-type: application/json", &whole.to_string()));
            }
            // Titles and other side requests carry no tools.
            let has_tools =
                body["tools"].as_array().is_some_and(|tools| !tools.is_empty()) || calls_from_scripts(&body);
            let is_turn = has_tools && (is_gemini || body["stream"] == true);
            if is_turn && let Some(response) = shared.failure.clone() {
                shared.requests.push(body);
                return Some(response);
            }
            let next = || shared.reflex.and_then(|reflex| reflex(&body)).or_else(|| shared.script.pop_front());
            let step = is_turn.then(next).flatten().unwrap_or_else(|| unscripted(&body));
            if let Step::Fail(status, message) = step {
                shared.requests.push(body);
                let error = json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
                return Some(http::response(status, "content-type: application/json", &error.to_string()));
            }
            let events = match &request.path {
                _ if is_gemini => gemini(step),
                path if path.contains("/chat/completions") => chat(step),
                path if path.contains("/responses") => responses(step, &body),
                _ => messages(step, &body),
            };
            if is_turn { &mut shared.requests } else { &mut shared.asides }.push(body);
            let event = |event: &Value| {
                let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
                format!("{name}data: {}\n\n", event.as_str().map_or(event.to_string(), Into::into))
            };
            Some(http::response(200, "content-type: text/event-stream", &events.iter().map(event).collect::<String>()))
        });
        Self { url, shared }
    }

    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.shared.lock().unwrap().script.extend(steps);
    }

    pub fn react(&self, reflex: Reflex) {
        self.shared.lock().unwrap().reflex = Some(reflex);
    }

    /// While this is set, every request of a turn gets it as its whole HTTP response, and takes no step of the script.
    pub fn fail_with(&self, response: Option<String>) {
        self.shared.lock().unwrap().failure = response;
    }

    pub fn calls(&self) -> usize {
        self.shared.lock().unwrap().requests.len()
    }

    /// Every string of the conversation in one request, a line each.
    pub fn sent(&self, call: usize) -> String {
        let request = &self.shared.lock().unwrap().requests[call];
        strings(request.get("messages").or(request.get("contents")).unwrap_or(&request["input"]))
    }

    /// Every string of every request so far, those for titles and summaries too.
    pub fn everything(&self) -> String {
        let shared = self.shared.lock().unwrap();
        shared.requests.iter().chain(&shared.asides).map(strings).collect()
    }

    pub fn last(&self) -> String {
        self.sent(self.calls() - 1)
    }

    /// The notices in the last request, as "g1 afk".
    pub fn notices(&self) -> Vec<String> {
        notices(&self.last())
    }
}

pub fn notices(sent: &str) -> Vec<String> {
    let header = |rest: &str| {
        let (generation, rest) = rest.split_once("]\nstatus: ")?;
        Some(format!("{generation} {}", rest.lines().next()?))
    };
    sent.split("[AFKSwitch ").skip(1).filter_map(header).collect()
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        // Codex lists its tools among the messages.
        Value::Object(_) if value["type"] == "additional_tools" => String::new(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

fn id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

fn messages(step: Step, request: &Value) -> Vec<Value> {
    let (block, delta, stop) = match step {
        Step::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Step::Call(name, input) => (
            json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Step::Fail(..) | Step::Script(_) => unreachable!(),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 5});
    let message = json!({"id": id("msg"), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// Codex's automatic reviewer asks for its verdict in a fixed format, and is told to allow the step.
fn unscripted(request: &Value) -> Step {
    if request["text"]["format"].to_string().contains("risk_level") {
        return say(
            r#"{"risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "Asked for."}"#,
        );
    }
    say("ok")
}

/// Whether this is a turn of Codex's default model. A request for a title asks for its answer in a fixed format.
fn calls_from_scripts(request: &Value) -> bool {
    let has_tools = request["input"].as_array().into_iter().flatten().any(|item| item["type"] == "additional_tools");
    has_tools && request["text"]["format"].is_null()
}

fn responses(step: Step, request: &Value) -> Vec<Value> {
    let step = match step {
        Step::Call(name @ ("exec_command" | "write_stdin"), input) if calls_from_scripts(request) => {
            Step::Script(format!("text((await tools.{name}({input})).output);"))
        }
        step => step,
    };
    let item = match step {
        Step::Say(text) => {
            json!({"type": "message", "id": id("msg"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Step::Call(name, input) => {
            let (namespace, name) =
                name.split_once('.').map_or((None, name), |(namespace, name)| (Some(namespace), name));
            json!({"type": "function_call", "call_id": id("call"), "namespace": namespace, "name": name, "arguments": input.to_string()})
        }
        Step::Script(source) => {
            json!({"type": "custom_tool_call", "call_id": id("call"), "name": "exec", "input": source})
        }
        Step::Fail(..) => unreachable!(),
    };
    let response = json!({"id": id("resp"), "usage": {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}

fn chat(step: Step) -> Vec<Value> {
    let (delta, reason) = match step {
        Step::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Step::Call(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": id("call"), "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        Step::Fail(..) | Step::Script(_) => unreachable!(),
    };
    let (id, usage) = (id("chat"), json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}));
    let chunk = |choice| json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": [choice], "usage": usage});
    vec![
        chunk(json!({"index": 0, "delta": delta})),
        chunk(json!({"index": 0, "delta": {}, "finish_reason": reason})),
        "[DONE]".into(),
    ]
}

fn gemini(step: Step) -> Vec<Value> {
    let part = match step {
        Step::Say(text) => json!({"text": text}),
        Step::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
        Step::Fail(..) | Step::Script(_) => unreachable!(),
    };
    // Enough tokens that a summary is smaller, or the host would not use it.
    let usage = json!({"promptTokenCount": 50_000, "candidatesTokenCount": 5, "totalTokenCount": 50_005});
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}
