use serde_json::{Value, json};

use super::{installed, lines, slash};
use crate::support::{AWKWARD_NOTE, HOOK, SINCE, Scratch, has, run};

const CONFIG: &str = "home/.gemini/config";
/// A minute after `SINCE`.
const LATER: &str = "2026-01-02T17:03:11Z";

fn wrapped(prompt: &str) -> String {
    format!("<USER_REQUEST>\n{prompt}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>\nIt is noon.\n</ADDITIONAL_METADATA>")
}

fn input(prompt: &str, at: &str) -> Value {
    json!({"source": "USER_EXPLICIT", "type": "USER_INPUT", "created_at": at, "content": wrapped(prompt)})
}

fn model_step() -> Value {
    json!({"source": "MODEL", "type": "PLANNER_RESPONSE", "created_at": LATER, "content": "Done."})
}

fn present() -> Scratch {
    let scratch = Scratch::new();
    scratch.set_state("available", None, 2);
    scratch
}

/// What `slash` prints before a model call, given the transcript and the payload's other fields.
fn before_model_call(scratch: &Scratch, transcript: &str, mut payload: Value) -> String {
    payload["transcriptPath"] = json!(scratch.write("transcript_full.jsonl", transcript));
    slash(scratch, "antigravity", &payload).ok()
}

/// The message in a reply, which must have no other field.
fn ephemeral(stdout: &str) -> String {
    let reply: Value = serde_json::from_str(stdout).unwrap();
    let message = reply["injectSteps"][0]["ephemeralMessage"].as_str().unwrap_or_else(|| panic!("{reply}"));
    assert_eq!(reply, json!({"injectSteps": [{"ephemeralMessage": message}]}));
    message.into()
}

#[test]
fn every_model_call_is_told_while_away() {
    let scratch = Scratch::new();
    scratch.set_state("afk", Some("dinner"), 7);
    for flags in [&["--host", "agy"][..], &["--host=antigravity", "--event", "PreInvocation"]] {
        has(&ephemeral(&scratch.hook(flags, r#"{"invocationNum": 3}"#)), &["[AFKSwitch g7]\nstatus: afk", "dinner"]);
    }
}

#[test]
fn the_hook_prints_an_empty_object_when_it_has_nothing_to_say() {
    for (scratch, payload) in [(present(), "{}"), (present(), "no JSON"), (Scratch::new(), "{}")] {
        assert_eq!(scratch.hook(&["--host", "antigravity"], payload), "{}\n");
    }
}

#[test]
fn a_typed_afk_is_saved_however_the_host_passes_it() {
    let prompt = format!("/afk {AWKWARD_NOTE}");
    let notice = json!({"source": "SYSTEM_SDK", "type": "EPHEMERAL_MESSAGE", "content": "from another hook"});
    let transcript = lines(&[&input("hello", SINCE), &model_step(), &input(&prompt, LATER), &notice]);
    for payload in [json!({"lastUserInput": prompt}), json!({"lastUserInput": wrapped(&prompt)}), json!({})] {
        for transcript in [transcript.clone(), format!("\u{feff}{}", transcript.replace('\n', "\r\n"))] {
            let scratch = present();
            has(&ephemeral(&before_model_call(&scratch, &transcript, payload.clone())), &["g3]\nstatus: afk"]);
            assert_eq!(scratch.state()["context"], AWKWARD_NOTE);
        }
    }
    let first_use = Scratch::new();
    before_model_call(&first_use, &lines(&[&input("/afk", LATER)]), json!({"lastUserInput": "/afk"}));
    assert_eq!(first_use.state()["status"], "afk");
}

#[test]
fn an_afk_that_was_not_just_typed_saves_nothing() {
    let afk = input("/afk lunch", LATER);
    let typed = json!({"lastUserInput": "/afk lunch"});
    let mut from_timer = afk.clone();
    from_timer["source"] = json!("SYSTEM");
    let cases = [
        ("a later model call", lines(&[&afk, &model_step()]), typed.clone()),
        ("a timer's turn", lines(&[&afk, &from_timer]), typed.clone()),
        ("older than the return", lines(&[&input("/afk lunch", "2026-01-02T17:00:00Z")]), typed.clone()),
        ("as old as the return", lines(&[&input("/afk lunch", SINCE)]), typed.clone()),
        ("of no known time", lines(&[&input("/afk lunch", "")]), typed.clone()),
        ("not on disk yet", String::new(), typed.clone()),
        ("before half a step", lines(&[&afk]) + r#"{"source":"MO"#, typed.clone()),
        ("followed by a prompt", lines(&[&afk, &input("hello", LATER)]), typed.clone()),
        ("followed by one not on disk yet", lines(&[&afk]), json!({"lastUserInput": "hello"})),
        ("a subagent's task", lines(&[&afk]), json!({"parentConversationId": "parent"})),
        ("only mentioned", lines(&[&input("what does /afk do?", LATER)]), json!({})),
        ("another skill", lines(&[&input("/afkish", LATER)]), json!({})),
    ];
    for (case, transcript, payload) in cases {
        let scratch = present();
        assert_eq!(before_model_call(&scratch, &transcript, payload), "{}\n", "{case}");
        assert_eq!(scratch.state()["status"], "available", "{case}");
    }
    assert_eq!(slash(&present(), "antigravity", &typed).ok(), "{}\n");
    assert_eq!(run(&mut present().command(&["slash", "--host", "agy"]), "no JSON").ok(), "{}\n");
}

#[test]
fn back_is_left_to_the_model_and_then_to_a_terminal() {
    let scratch = installed("antigravity");
    scratch.set_state("afk", None, 3);
    let reply = before_model_call(&scratch, &lines(&[&input("/back", LATER)]), json!({"lastUserInput": "/back"}));
    assert_eq!((reply.as_str(), &scratch.state()["status"]), ("{}\n", &json!("afk")));
    has(&scratch.read(&format!("{CONFIG}/skills/back/SKILL.md")), &[" back --json", "in a terminal", " back\n"]);
}

#[test]
fn a_reply_from_the_phone_is_announced_to_its_own_conversation_only() {
    let scratch = Scratch::new();
    scratch.set_state("afk", None, 3);
    scratch.write("home/.afkswitch/rings/ours", "1");
    let told = |id: &str| {
        let mut hook = scratch.program(HOOK, &["--host", "antigravity"]);
        ephemeral(&run(hook.env("ANTIGRAVITY_CONVERSATION_ID", id), "{}").ok()).contains("afkswitch msg wait")
    };
    assert_eq!((told("ours"), told("another")), (true, false));
}

#[test]
fn an_upgrade_moves_the_skills_out_of_the_plugin() {
    let scratch = Scratch::new();
    let stamp =
        "Written by `afkswitch install`. Remove it with `afkswitch uninstall`.\nParent folders made for this one: 1\n";
    for (name, text) in
        [(".afkswitch", stamp), ("plugin.json", "{}"), ("skills/afk/SKILL.md", ""), ("skills/back/SKILL.md", "")]
    {
        scratch.write(&format!("{CONFIG}/plugins/afkswitch/{name}"), text);
    }
    has(&scratch.run(&["doctor"]).failed(), &["BROKEN  antigravity: stale"]);

    scratch.run(&["install"]).ok();
    assert_eq!(
        Vec::from_iter(scratch.files(CONFIG).into_keys()),
        [
            "hooks.json",
            "skills/afk/.afkswitch",
            "skills/afk/SKILL.md",
            "skills/back/.afkswitch",
            "skills/back/SKILL.md"
        ]
    );
    assert!(!scratch.path(&format!("{CONFIG}/plugins")).exists());
    let hooks = scratch.read_json(&format!("{CONFIG}/hooks.json"));
    has(&hooks["afkswitch"]["PreInvocation"].to_string(), &["presence-hook", "slash --host antigravity"]);
    has(&scratch.run(&["doctor"]).ok(), &["antigravity: presence-hook answers", "Nothing is broken"]);

    scratch.run(&["uninstall"]).ok();
    assert_eq!(scratch.path(CONFIG).read_dir().unwrap().count(), 0);
}
