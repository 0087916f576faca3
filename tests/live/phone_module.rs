//! The phone module by itself: its types, its own tests, and what Claude Code says that it can do.

use serde_json::Value;

use crate::hosts::{claude, machine};
use crate::support::{Scratch, run};
use crate::switch::check_module;

const PLUGIN: &str = "home/.claude/skills/afkswitch-phone";

fn with_phone_plugin() -> Scratch {
    let machine = machine(&[]);
    machine.write("home/.afkswitch/messaging.json", r#"{"transport": "slack"}"#);
    machine.run(&["install"]).ok();
    machine
}

/// The events that a plugin's module hooks, or the calls that it makes, as the host reads them from its source.
fn declared(machine: &Scratch, plugin: &str, kind: &str) -> Vec<String> {
    let report = run(&mut claude(machine, &["plugin", "validate", "--json", &machine.text_path(plugin)]), "").ok();
    let report: Value = serde_json::from_str(&report).unwrap();
    let module = &report["contents"][0];
    assert!(report["success"] == true && module["warnings"].as_array().unwrap().is_empty(), "{report:#}");
    let mut notes = module["notes"].as_array().unwrap().iter().filter_map(Value::as_str);
    let list = notes.find_map(|note| note.split_once(&format!(".tsx {kind}: "))).unwrap().1;
    // The words in brackets and braces are function names and matchers, which have no dot.
    let mut names: Vec<_> = list.split([' ', ',', '{']).filter(|word| word.contains('.')).map(String::from).collect();
    names.dedup();
    names
}

#[test]
fn the_phone_module_type_checks_and_passes_its_own_tests() {
    let machine = with_phone_plugin();
    check_module(&machine, PLUGIN, "hooks/phone/register.tsx", include_str!("phone.test.ts"));
    machine.run(&["uninstall"]).ok();
    assert!(!machine.path(PLUGIN).exists(), "{:?}", machine.files(PLUGIN).keys());
}

#[test]
fn no_module_hooks_a_permission_decision_or_calls_a_tool_and_the_switch_sees_no_call() {
    let machine = with_phone_plugin();
    assert_eq!(
        declared(&machine, PLUGIN, "hooks").join(" "),
        "session.start turn.start turn.complete tool.call tool.run ui.render"
    );
    assert_eq!(
        declared(&machine, PLUGIN, "calls").join(" "),
        "$.clock.after $.clock.every $.clock.now $.clock.sleep $.env.get $.fs.read $.fs.stat $.process.close \
         $.process.end $.process.hookEnv $.process.open $.process.read $.process.run $.process.spawn $.prompt.submit $.session.id \
         $.turn.abort $.ui.invalidate $.ui.log $.ui.resolve"
    );
    let switch = "home/.claude/skills/afkswitch";
    let uses = [declared(&machine, switch, "hooks"), declared(&machine, switch, "calls")].concat().join(" ");
    assert!(["tool.", "process.open", "process.spawn"].iter().all(|banned| !uses.contains(banned)), "{uses}");
}
