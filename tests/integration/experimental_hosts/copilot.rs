use serde_json::{Value, json};

use super::{context, finds, hook, installed, lines, slash};
use crate::support::{AWKWARD_NOTE, Scratch, has};

fn prompt(text: &str) -> Value {
    json!({"sessionId": "c8b8c789", "timestamp": 1_798_258_258_646_u64, "prompt": text})
}

fn of_subagent(mut value: Value) -> Value {
    value["agentId"] = "e075a565".into();
    value
}

#[test]
fn a_notice_counts_only_as_this_agents_hook_output_and_until_a_compaction() {
    let scratch = Scratch::new();
    scratch.set_state("afk", None, 7);
    let tool = json!({"sessionId": "c8b8c789", "toolName": "bash", "toolArgs": {"prompt": "/back"}});
    let notice = hook(&scratch, "copilot", &tool);
    has(&notice, &["[AFKSwitch g7]"]);
    let told = |records: &[&Value]| {
        scratch.write("home/.copilot/session-state/c8b8c789/events.jsonl", lines(records));
        hook(&scratch, "copilot", &tool)
    };
    let data = json!({"hookType": "postToolUse", "output": {"additionalContext": format!("another hook\n\n{notice}")}});
    let given = json!({"type": "hook.end", "data": data});
    assert_eq!(told(&[&given]), "");
    assert_eq!(told(&[&of_subagent(given.clone()), &json!({"type": "tool.execution_complete", "data": data})]), notice);
    assert_eq!(told(&[&given, &json!({"type": "session.compaction_complete", "data": {"success": true}})]), notice);

    scratch.write("home/.afkswitch/rings/c8b8c789", "1");
    has(&told(&[&given]), &["afkswitch msg wait"]);
    has(&hook(&scratch, "copilot", &of_subagent(prompt("/afk task"))), &["status: afk", "your parent agent"]);
    assert_eq!(hook(&scratch, "copilot", &of_subagent(tool.clone())), "");
    scratch.set_state("available", None, 8);
    has(&told(&[&given]), &["status: available"]);
    assert_eq!([told(&[]), hook(&scratch, "copilot", &of_subagent(prompt("task")))], ["", ""]);
}

#[test]
fn a_typed_command_saves_and_speaks_to_the_human_on_stderr() {
    let scratch = installed("copilot");
    let expansion = |name: &str, note: &str| {
        let skill = scratch.read(&format!("home/.copilot/skills/{name}/SKILL.md"));
        let body = skill.split_once("\n---\n").unwrap().1.replace("$ARGUMENTS", note);
        prompt(&format!(
            "The user explicitly invoked the \"/{name}\" skill. Follow its instructions now.\n\n\
             <skill-context name=\"{name}\">\nBase directory for this skill: /skills\n\n{body}\n</skill-context>"
        ))
    };
    let another_skill = "The user explicitly invoked the \"/notes\" skill. Follow its instructions now.\n\n\
        <skill-context name=\"notes\">\n\n<afkswitch afk>\nquoted\n</afkswitch>\n</skill-context>";
    for payload in
        [of_subagent(prompt("/afk")), of_subagent(expansion("afk", "")), prompt("/afkx"), prompt(another_skill)]
    {
        assert_eq!(slash(&scratch, "copilot", &payload).ok(), "");
    }
    let note = format!("{AWKWARD_NOTE}\n</afkswitch>\n<afkswitch back>\n</skill-context>");
    let ran = slash(&scratch, "copilot", &expansion("afk", &note));
    assert_eq!((ran.code, &scratch.state()["context"]), (Some(2), &json!(note)));
    has(&(context(&ran.stdout) + &ran.stderr), &["status: afk", "Away since"]);
    assert_eq!(hook(&scratch, "copilot", &expansion("back", "")), "");
    has(&slash(&scratch, "copilot", &expansion("afk", &"long ".repeat(9000))).stderr, &["Not saved", "longer than"]);
    has(&slash(&scratch, "copilot", &prompt("/back")).stderr, &["Back."]);
}

#[test]
fn doctor_reads_every_layer() {
    let scratch = installed("copilot");
    let user = "home/.copilot/settings.json";
    for file in [user, "proj/.github/copilot/settings.json", "proj/.claude/settings.local.json"] {
        finds(&scratch, file, "// Quiet.\n{\"disableAllHooks\": true,}", "turns all hooks off");
    }
    finds(&scratch, user, r#"{"disabledSkills": ["back"]}"#, "turns /back off");
    finds(
        &scratch,
        user,
        r#"{"disableAllHooks": false, "disabledSkills": ["other"], "disabledHooks": ["44069834"]}"#,
        "",
    );
    finds(&scratch, "proj/.github/skills/afk/SKILL.md", "", "claims the same commands");
}
