//! The files of 3faf305 go through the protocol's types, and come out as they went in.

use serde_json::{Value, json};

use super::ThreadFile;

const SESSION_THREAD: &str = include_str!(concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/integration/msg/stored/3faf305/every_field/session_thread.json"
));
const MAIN_CHAT: &str = include_str!(concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/integration/msg/stored/3faf305/every_field/main_chat.json"
));

fn parse(text: &str) -> ThreadFile {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_session_thread_of_3faf305_loads_whole() {
    let thread = parse(SESSION_THREAD).into_session_thread();
    insta::assert_debug_snapshot!(thread);

    // The fixture sets `stops` on every reply, but it has only ever had a meaning on an `end`.
    let mut expected: Value = serde_json::from_str(SESSION_THREAD).unwrap();
    for list in ["/thread/inbox/news/replies", "/thread/inbox/held"] {
        for reply in expected.pointer_mut(list).unwrap().as_array_mut().unwrap() {
            reply["stops"] = json!(reply["kind"] == "end");
        }
    }
    assert_eq!(json!(ThreadFile::from_session_thread(&thread)), expected);
}

#[test]
fn a_main_chat_of_3faf305_loads_whole() {
    let chat = parse(MAIN_CHAT).into_main_chat();
    insta::assert_debug_snapshot!(chat);
    assert_eq!(json!(ThreadFile::from_main_chat(&chat)), serde_json::from_str::<Value>(MAIN_CHAT).unwrap());
}

#[test]
fn every_field_that_3faf305_lacks_is_kept() {
    let text = include_str!("../../../../tests/integration/msg/stored/every_field_of_a_session_thread.json");
    let thread = parse(text).into_session_thread();
    assert_eq!(json!(ThreadFile::from_session_thread(&thread)), serde_json::from_str::<Value>(text).unwrap());
}
