//! Describes Codex's tool calls, whether the model makes them directly or from a script.
//!
//! Codex records no approval. But a call gives a first result when its time to yield is up, unless an approval is
//! open. So a call that has had no result for longer than that is at one, and so is one that openly asks for one.

use serde_json::{Value, json};
use time::Duration;

use super::script::{self, InnerCall};
use super::setup::folder;
use crate::host_api::file_stamp::children;
use crate::host_api::tool_call::{Approval, CallKind, ToolCall, only_runs_msg};
use crate::sys::files;

/// How long after its time to yield a call may take to give a result, on a loaded machine.
const YIELD_MARGIN: Duration = Duration::seconds(5);
/// A patch that needs no approval is applied sooner than this.
const PATCH_TIME: Duration = Duration::seconds(2);

/// `arguments` is a function's JSON, and `input` is a custom tool's text. A call has one of the two.
pub fn describe(id: String, tool: &str, arguments: &str, input: &str) -> ToolCall {
    let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
    let mut call = ToolCall::of(id, tool, arguments);
    match tool {
        "exec" => {
            describe_steps(&mut call, &script::calls(input), input);
            call.is_dialog_after = Some(script_yields_after(input) + YIELD_MARGIN);
        }
        "exec_command" => {
            call.is_dialog_after = Some(command_yields_after(&fields) + YIELD_MARGIN);
            describe_steps(&mut call, &[InnerCall { tool: tool.into(), arguments: fields }], tool);
        }
        "apply_patch" => {
            describe_steps(&mut call, &[InnerCall { tool: tool.into(), arguments: json!({"patch": input}) }], tool);
        }
        "wait" if fields.get("cell_id").is_some() => {
            call.kind = CallKind::Poll;
            call.is_dialog_after = Some(yield_time(&fields, 10) + YIELD_MARGIN);
        }
        "write_stdin" if is_poll(tool, &fields) => call.kind = CallKind::Poll,
        "request_user_input" | "request_permissions" => call.is_dialog_after = Some(Duration::ZERO),
        "request_user_input_async" => {
            if let CallKind::Questions(questions) = call.kind {
                call.kind = CallKind::NonBlockingQuestions(questions);
            }
        }
        _ => {}
    }
    call
}

/// Fills in a call from the steps that it takes. `source` stands for the steps if none can be made out.
fn describe_steps(call: &mut ToolCall, steps: &[InnerCall], source: &str) {
    let texts: Option<Vec<_>> = steps.iter().map(step_text).collect();
    let Some(texts) = texts.filter(|texts| !texts.is_empty()) else {
        call.text = source.trim().into();
        return;
    };
    call.text = texts.join("\n");
    if steps.iter().all(|step| is_poll(&step.tool, &step.arguments)) {
        call.kind = CallKind::Poll;
    } else if texts.iter().all(|text| only_runs_msg(text)) {
        call.kind = CallKind::Housekeeping;
    }
    if let Some(index) = steps.iter().position(asks_for_approval) {
        let earlier: Duration = steps[..index].iter().map(|step| command_yields_after(&step.arguments)).sum();
        let follows = texts[..index].last().cloned();
        call.approval = Some(Approval { command: texts[index].clone(), follows, within: earlier + Duration::SECOND });
    } else if steps.iter().all(|step| step.tool == "apply_patch") {
        call.approval = Some(Approval { command: call.text.clone(), follows: None, within: PATCH_TIME });
    }
}

/// Returns `None` for a command that the script works out as it runs.
fn step_text(step: &InnerCall) -> Option<String> {
    match step.tool.as_str() {
        "exec_command" => step.arguments["cmd"].as_str().map(String::from),
        "apply_patch" => {
            let lines = step.arguments["patch"].as_str().unwrap_or_default().lines();
            let files = lines.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1));
            Some(std::iter::once("apply_patch").chain(files).collect::<Vec<_>>().join(" "))
        }
        tool => Some(ToolCall::of(String::new(), tool, &step.arguments.to_string()).text),
    }
}

fn is_poll(tool: &str, arguments: &Value) -> bool {
    tool == "write_stdin" && arguments["chars"].as_str().is_none_or(str::is_empty)
}

fn asks_for_approval(step: &InnerCall) -> bool {
    let command = step.arguments["cmd"].as_str().unwrap_or_default();
    let asks = step.arguments["sandbox_permissions"] == "require_escalated"
        || ["rm -f ", "rm -rf "].iter().any(|start| command.starts_with(start));
    asks && !is_allowed(command)
}

fn yield_time(arguments: &Value, default_seconds: i64) -> Duration {
    let milliseconds = arguments["yield_time_ms"].as_i64().unwrap_or(default_seconds * 1000);
    Duration::milliseconds(milliseconds.clamp(0, i64::from(u32::MAX)))
}

fn script_yields_after(script: &str) -> Duration {
    yield_time(&script::options(script), 30)
}

fn command_yields_after(arguments: &Value) -> Duration {
    let shortest = if cfg!(windows) { Duration::seconds(10) } else { Duration::milliseconds(250) };
    yield_time(arguments, 10).clamp(shortest, Duration::seconds(30))
}

/// How long the host waits for the output of an `afkswitch msg` command that a call runs.
pub struct YieldTimes {
    /// This counts from the start of the command.
    pub command: Duration,
    /// This counts from the start of the call.
    pub script: Option<Duration>,
}

impl YieldTimes {
    /// Returns `None` for a call that starts no command.
    pub fn of(tool: &str, arguments: &str, input: &str) -> Option<Self> {
        if tool == "exec_command" {
            let arguments = serde_json::from_str(arguments).unwrap_or_default();
            return Some(Self { command: command_yields_after(&arguments), script: None });
        }
        let mut commands = script::calls(input);
        commands.retain(|step| step.tool == "exec_command");
        let runs_msg = |step: &InnerCall| step_text(step).is_some_and(|text| only_runs_msg(&text));
        if commands.iter().any(runs_msg) {
            commands.retain(runs_msg);
        }
        let command = commands.iter().map(|step| command_yields_after(&step.arguments)).min()?;
        Some(Self { command, script: Some(script_yields_after(input)) })
    }
}

/// Whether a rule, as "don't ask again" writes them, lets the command run with no dialog.
fn is_allowed(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let allows = |rule: &str| {
        let pattern = rule.strip_prefix("prefix_rule(pattern=")?.strip_suffix(r#", decision="allow")"#)?;
        let pattern: Vec<Value> = serde_json::from_str(pattern).ok()?;
        let fits = |(part, word): (&Value, &String)| {
            part == word || part.as_array().is_some_and(|any| any.contains(&word.as_str().into()))
        };
        let is_prefix = words.len() >= pattern.len() && pattern.iter().zip(&words).all(fits);
        // A command that is more than plain words is stored whole, after its shell.
        Some(is_prefix || pattern.last()? == command)
    };
    let mut rule_files = folder().into_iter().flat_map(|home| children(&home.join("rules")));
    rule_files.any(|path| {
        let rules = files::read(&path).ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&rules).lines().any(|rule| allows(rule.trim()) == Some(true))
    })
}
