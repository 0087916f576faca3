//! Our requests to Telegram, judged by a schema that we did not write: the types of @grammyjs/types.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::{Value, json};

use crate::hosts::{npm, tool};
use crate::support::records::Dialect;
use crate::support::telegram::{OWNER, Telegram};
use crate::support::turns::{Sessions, Turns};
use crate::support::{Ran, Scratch, finish, has, run, spawn, until};

const MARKDOWN: &str = "## Plan\n\n**Bold**, *slanted*, ~~gone~~, `code` and [a link](https://example.com).\n\n\
    1. One\n2. Two\n\n> A quote\n\n```rust\nfn main() {}\n```\n\nShall I go on?";

fn pair(scratch: &Scratch, phone: &Telegram) {
    scratch.write("home/.claude/afk/telegram.json", json!({"api_url": phone.url}).to_string());
    let mut setup = spawn(&mut scratch.command(&["msg", "setup", "telegram"]));
    let mut lines = BufReader::new(setup.stdout.take().unwrap()).lines().map(Result::unwrap);
    let code = lines.find_map(|line| Some(line.split_once("?start=")?.1.trim().to_owned())).unwrap();
    phone.send(json!({"text": format!("/start {code}")}));
    until("the test message is posted", || !phone.posts().is_empty());
    phone.send(json!({"text": "got it"}));
    has(&lines.collect::<String>(), &["Got your reply"]);
    finish(setup).ok();
}

/// Every request of a setup, a conversation and a watch, with its method.
fn requests(has_topics: bool) -> Vec<(String, Value)> {
    let (mut machine, phone) = (Sessions::away(), Telegram::start(has_topics));
    phone.configure(&mut machine.scratch);
    pair(&machine.scratch, &phone);

    let msg = |arguments: &[&str]| machine.scratch.run(&[&["msg"], arguments].concat()).json();
    msg(&["open", "Migrate the database"]);
    msg(&["send", "Tests pass."]);
    msg(&["ask", "The old table?", "--option", "keep", "--option", "drop", "--timeout", "0"]);
    let question = phone.post("The old table?");
    phone.tap(OWNER, &question, question["reply_markup"]["inline_keyboard"][0][0]["callback_data"].as_str().unwrap());
    assert_eq!(msg(&["wait", "--timeout", "120"])["replies"][0]["text"], "keep");
    phone.quote(&question, "and the index too");
    assert_eq!(msg(&["wait", "--timeout", "120"])["replies"][0]["text"], "and the index too");
    msg(&["close", "Done."]);

    let turn = || Turns::new(Dialect::Claude).prompt("go");
    machine.add("api", "busy", turn());
    let watch = spawn(&mut machine.scratch.command(&["msg", "watch"]));
    until("the watch greets", || phone.posts().iter().any(|post| post.contains("Watching")));
    machine.rows.clear();
    machine.add("api", "idle", turn().say(MARKDOWN).over());
    until("the last words are posted", || phone.posts().iter().any(|post| post.contains("Shall I go on?")));
    machine.scratch.run(&["back"]).ok();
    assert_eq!(finish(watch).code, Some(0));
    phone.cloud().calls.clone()
}

/// Object literals are checked strictly, so an unknown field is an error too.
fn type_check(requests: &[(String, Value)]) -> Ran {
    let scratch = Scratch::new();
    scratch.link(npm(""), "node_modules");
    let mut source = String::from("import type { Opts } from '@grammyjs/types';\n");
    for (method, arguments) in requests {
        source += &format!("({arguments}) satisfies Opts<never>['{method}'];\n");
    }
    let mut tsc = scratch.program(tool("node"), &[npm("typescript/bin/tsc").to_str().unwrap()]);
    let flags = "--noEmit --strict --skipLibCheck --target es2023 --module preserve --types node";
    let mut ran = run(tsc.args(flags.split(' ')).arg(scratch.write("requests.ts", &source)), "");
    ran.stdout += &source;
    ran
}

/// The methods of the Bot API that the transport's source names.
fn methods_in_source() -> BTreeSet<String> {
    let declarations = std::fs::read_to_string(npm("@grammyjs/types/methods.d.ts")).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/msg/transports/telegram");
    let source: String =
        folder.read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let is_method = |word: &&str| word.contains(char::is_uppercase) && declarations.contains(&format!("\n    {word}("));
    source.split('"').filter(is_method).map(Into::into).collect()
}

#[test]
fn every_method_that_we_call_gets_arguments_of_the_published_types() {
    let requests = [requests(true), requests(false)].concat();
    let called: BTreeSet<_> = requests.iter().map(|(method, _)| method.clone()).collect();
    assert_eq!(called, methods_in_source(), "the conversation above must use every method");
    type_check(&requests).ok();
}

#[test]
fn the_check_refuses_a_wrong_method_field_or_type() {
    let wrong = [
        ("sendMesage", json!({"chat_id": 1, "text": "hi"})),
        ("sendMessage", json!({"chat_id": 1, "text": "hi", "reply_parameters": {"message_id": 1, "silent": true}})),
        ("sendMessage", json!({"chat_id": 1, "text": "hi", "message_thread_id": null})),
        ("sendMessage", json!({"chat_id": 1})),
    ];
    let ran = type_check(&wrong.map(|(method, arguments)| (method.to_owned(), arguments)));
    has(&ran.stdout, &["requests.ts(2,", "requests.ts(3,", "requests.ts(4,", "requests.ts(5,"]);
}
