//! The watch gets sessions past a usage limit and an outage. The answers are our imitation of each service's.

use std::time::SystemTime;

use serde_json::json;

use crate::hosts::SHELL;
use crate::model::say;
use crate::support::records::Dialect::{Claude, Codex};
use crate::support::{has, http, until};
use crate::watch_agent::Agent;
use crate::watch_phone::{GREETING, Phone, rings, with_telegram};

const JSON: &str = "content-type: application/json";

fn in_seconds(seconds: i64) -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 + seconds
}

/// A subscription's five-hour limit, which resets in so many seconds.
pub fn claude_limit(seconds: i64) -> String {
    let reset = in_seconds(seconds).to_string();
    let fields = [
        ("status", "rejected"),
        ("reset", &reset),
        ("representative-claim", "five_hour"),
        ("overage-status", "rejected"),
    ];
    let headers: String =
        fields.map(|(name, value)| format!("anthropic-ratelimit-unified-{name}: {value}\r\n")).concat();
    let body = json!({"type": "error", "error": {"type": "rate_limit_error", "message": "Usage limit reached"}});
    http::response(429, &format!("{headers}x-should-retry: false\r\n{JSON}"), &body.to_string())
}

pub fn codex_limit(seconds: i64) -> String {
    let reset = in_seconds(seconds);
    let fields = [("used-percent", 100), ("window-minutes", 300), ("reset-at", reset)];
    let headers: String = fields.map(|(name, value)| format!("x-codex-primary-{name}: {value}\r\n")).concat();
    let body = json!({"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}});
    http::response(429, &format!("{headers}{JSON}"), &body.to_string())
}

/// Has a turn fail with this answer, which the screen then shows as `error`. Later requests succeed with `recovered`.
fn fail_once(agent: &Agent, answer: String, error: &str, recovered: &str) -> usize {
    agent.model.fail_with(Some(answer));
    agent.terminal.enter(&format!("work until {}", recovered.len()));
    agent.terminal.shows(error);
    agent.model.fail_with(None);
    agent.model.script([say(recovered)]);
    agent.model.calls()
}

#[track_caller]
fn recovers_with_one_request(phone: &Phone, agent: &Agent, calls: usize, recovered: &str) {
    until(recovered, || phone.count(recovered) > 0);
    assert_eq!(agent.model.calls(), calls + 1, "{}", agent.terminal.screen());
}

/// Each of these waits a minute or two, so they share one machine and wait together.
#[test]
fn in_a_namespace_both_hosts_get_past_a_limit_and_an_outage_with_no_ring_for_the_error() {
    let (machine, phone) = with_telegram();
    let login = json!({"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": in_seconds(86_400) * 1000,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"});
    let with_key = Agent::open(&machine, Claude, "proj", &[]);
    machine.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
    let with_login = Agent::claude_under(&machine, "web", &[SHELL, &["env", "-u", "ANTHROPIC_API_KEY"]].concat(), &[]);
    let codex = Agent::open(&machine, Codex, "api", &[]);
    machine.run(&["afk", "-q"]).ok();
    phone.shows(&with_key, GREETING);

    let at_limit = fail_once(&with_login, claude_limit(10), "continue automatically", "Past Claude's limit.");
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let at_outage =
        fail_once(&with_key, http::response(529, JSON, &overloaded.to_string()), "API Error", "Past Claude's outage.");
    // The wake is due a minute after the reset.
    let calls = fail_once(&codex, codex_limit(-50), "usage limit", "Past Codex's limit.");
    recovers_with_one_request(&phone, &codex, calls, "Past Codex's limit.");
    let overloaded = json!({"error": {"code": "server_is_overloaded", "message": "Overloaded"}});
    let calls =
        fail_once(&codex, http::response(503, JSON, &overloaded.to_string()), "capacity", "Past Codex's outage.");

    recovers_with_one_request(&phone, &with_key, at_outage, "Past Claude's outage.");
    recovers_with_one_request(&phone, &codex, calls, "Past Codex's outage.");
    recovers_with_one_request(&phone, &with_login, at_limit, "Past Claude's limit.");
    let posts = phone.0.sent();
    let text = |post: &serde_json::Value| post["text"].as_str().unwrap().to_owned();
    let about_errors: Vec<_> = posts.iter().filter(|post| !text(post).contains("Past C")).skip(1).collect();
    assert!(about_errors.iter().all(|post| !rings(post)), "{about_errors:#?}");
    has(&about_errors.into_iter().map(text).collect::<String>(), &["web", "limit", "api", "limit"]);
}
