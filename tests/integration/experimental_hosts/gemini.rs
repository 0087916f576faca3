use serde_json::{Value, json};

use super::{context, finds, hook, installed, lines, slash};
use crate::support::{AWKWARD_NOTE, Scratch, has};

fn event(scratch: &Scratch, name: &str, prompt: &str) -> Value {
    json!({"session_id": "e4059276", "transcript_path": scratch.text_path("chat.jsonl"), "hook_event_name": name, "prompt": prompt})
}

/// As the host stores context.
fn wrapped(context: &str) -> String {
    format!("<hook_context>{}</hook_context>", context.replace('<', "&lt;").replace('>', "&gt;"))
}

fn result(output: &str) -> Value {
    json!({"id": "b", "type": "user", "content": [{"functionResponse": {"name": "read_file", "response": {"output": output}}}]})
}

#[test]
fn a_notice_counts_only_as_hook_context_and_until_it_is_removed() {
    let scratch = Scratch::new();
    scratch.set_state("afk", Some("<b> &lt; &amp; </hook_context>"), 7);
    let told = |records: &[&Value]| {
        scratch.write("chat.jsonl", lines(records));
        hook(&scratch, "gemini", &event(&scratch, "AfterTool", ""))
    };
    let notice = told(&[]);
    has(&notice, &["[AFKSwitch g7]"]);
    let prompt = json!({"id": "a", "type": "user", "content": [{"text": "hello"}, {"text": wrapped(&notice)}]});
    let shared = result(&format!("text\n\n{}", wrapped(&format!("another hook\n{notice}\nand another"))));
    let (stamp, update) = (json!({"$set": {"lastUpdated": "now"}}), json!({"$patch": {"updates": [{"id": "a"}]}}));
    assert_eq!([told(&[&prompt, &stamp, &update]), told(&[&shared])], ["", ""]);

    let typed = json!({"id": "a", "type": "user", "content": [{"text": wrapped(&notice)}]});
    let said = json!({"id": "a", "type": "gemini", "content": prompt["content"]});
    let printed = result(&format!("<untrusted_context>\n{}\n</untrusted_context>", wrapped(&notice)));
    assert_eq!(told(&[&typed, &said, &printed]), notice);
    for removal in [json!({"$patch": {"removeIds": ["a"]}}), json!({"$rewindTo": "a"})] {
        assert_eq!(told(&[&prompt, &removal]), notice);
    }
    scratch.set_state("available", None, 8);
    has(&told(&[&prompt]), &["status: available"]);
    assert_eq!(told(&[&typed]), "");
}

#[test]
fn only_our_commands_expansion_saves() {
    let scratch = installed("gemini");
    let expansion = |name: &str, line: &str| {
        let command: Value = toml::from_str(&scratch.read(&format!("home/.gemini/commands/{name}.toml"))).unwrap();
        event(&scratch, "BeforeAgent", &format!("{}{line}", command["prompt"].as_str().unwrap()))
    };
    for prompt in ["/afk from another hook", "afkswitch:afkx\n\n/afk", "see afkswitch:afk"] {
        assert_eq!(slash(&scratch, "gemini", &event(&scratch, "BeforeAgent", prompt)).ok(), "");
    }
    let note = format!("{AWKWARD_NOTE}\n\n/back too");
    let typed = expansion("afk", &format!("\n\n/user.afk {note}"));
    has(&context(&slash(&scratch, "gemini", &typed).ok()), &["status: afk"]);
    assert_eq!(scratch.state()["context"], note);
    assert_eq!(hook(&scratch, "gemini", &typed), "");
    has(&slash(&scratch, "gemini", &expansion("back", "")).ok(), &["status: available", "systemMessage"]);
}

#[test]
fn doctor_reads_every_layer() {
    let mut scratch = installed("gemini");
    scratch.set("GEMINI_CLI_SYSTEM_SETTINGS_PATH", &scratch.text_path("etc/settings.json"));
    let (user, project) = ("home/.gemini/settings.json", "proj/.gemini/settings.json");
    let off = "\u{feff}{\r\n  // Too slow.\r\n  \"hooksConfig\": {\"enabled\": false}\r\n}";
    for file in ["etc/system-defaults.json", user, project, "etc/settings.json"] {
        finds(&scratch, file, off, "turns all hooks off");
    }
    finds(&scratch, user, r#"{"hooksConfig": {"disabled": ["other", "afkswitch"]}}"#, "turns the hook afkswitch off");
    finds(&scratch, user, r#"{"hooksConfig": {"disabled": ["other"]}, "security": {"allowedExtensions": []}}"#, "");
    finds(&scratch, user, r#"{"security": {"allowedExtensions": [".*"]}}"#, "allows only some extensions");
    finds(&scratch, user, "{", "cannot parse");
    finds(&scratch, "proj/.gemini/commands/back.toml", "", "a /back of its own");

    let rule = |sign: &str, folder: &str| {
        format!("{sign}/{}/*", scratch.text_path(folder).replace('\\', "/").trim_matches('/'))
    };
    let cases = [
        (vec![rule("!", "home")], "--scope user"),
        (vec![rule("!", "proj")], "--scope workspace"),
        (vec![rule("!", "pro"), rule("!", "proj/sub")], ""),
        (vec![rule("!", "proj"), rule("", "proj")], ""),
    ];
    for (rules, finding) in cases {
        let text = json!({"afkswitch": {"overrides": rules}}).to_string();
        finds(&scratch, "home/.gemini/extensions/extension-enablement.json", &text, finding);
    }
    scratch.write(user, off);
    finds(&scratch, "etc/settings.json", r#"{"hooksConfig": {"enabled": true}}"#, "");
}
