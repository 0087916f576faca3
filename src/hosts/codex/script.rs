//! Finds the tool calls in a script that Codex's model wrote for its `exec` tool.
//!
//! The script is JavaScript such as `text(await tools.exec_command({cmd: "ls"}))`. It is never run or fully parsed.
//! Each `tools.NAME` starts a call, and each `key: literal` after it is taken for one of that call's arguments.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Map, Value};

/// A call in a script, with those of its arguments that are written out as literals.
#[derive(Debug, PartialEq)]
pub struct InnerCall {
    pub tool: String,
    pub arguments: Value,
}

#[derive(Debug, PartialEq)]
enum Token {
    /// A name or a number.
    Word(String),
    /// A string literal, with its escapes undone.
    Text(String),
    Punctuation(char),
}

/// The calls in the order in which they are written. A patch is given as the argument `patch`.
pub fn calls(script: &str) -> Vec<InnerCall> {
    use Token::{Punctuation, Text, Word};
    let tokens = tokens(script);
    let mut calls = Vec::<InnerCall>::new();
    // These are the values given to variables since the last call, as in `const cmd = "ls"`.
    let mut variables = Map::new();
    for start in 0..tokens.len() {
        match &tokens[start..] {
            [Word(object), Punctuation('.'), Word(tool), rest @ ..] if object == "tools" => {
                let mut arguments = std::mem::take(&mut variables);
                if let [Punctuation('('), Text(patch), ..] = rest {
                    arguments.insert("patch".into(), patch.as_str().into());
                }
                calls.push(InnerCall { tool: tool.clone(), arguments: arguments.into() });
            }
            [Word(name), Punctuation('='), Text(value), ..] => {
                let name = if value.starts_with("*** Begin Patch") { "patch" } else { name };
                variables.insert(name.into(), value.as_str().into());
            }
            [Word(key) | Text(key), Punctuation(':'), value, ..] => {
                let value = match value {
                    Text(text) => Some(Value::from(text.as_str())),
                    Word(word) => word.replace('_', "").parse::<i64>().ok().map(Value::from),
                    Punctuation(_) => None,
                };
                if let (Some(call), Some(value)) = (calls.last_mut(), value) {
                    call.arguments[key] = value;
                }
            }
            _ => {}
        }
    }
    calls
}

/// The options that a first line such as `// @exec: {"yield_time_ms": 1000}` sets for the whole script.
pub fn options(script: &str) -> Value {
    let first_line = script.trim_start().lines().next().unwrap_or_default();
    let options = first_line.strip_prefix("// @exec:").and_then(|options| serde_json::from_str(options).ok());
    options.unwrap_or_default()
}

fn tokens(script: &str) -> Vec<Token> {
    let is_in_word = |c: &char| c.is_alphanumeric() || *c == '_';
    let mut chars = script.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(c) = chars.next() {
        if c == '/' && chars.peek() == Some(&'/') {
            while chars.next_if(|&c| c != '\n').is_some() {}
        } else if matches!(c, '"' | '\'' | '`') {
            tokens.push(Token::Text(string_literal(&mut chars, c)));
        } else if is_in_word(&c) {
            let rest = std::iter::from_fn(|| chars.next_if(is_in_word));
            tokens.push(Token::Word(std::iter::once(c).chain(rest).collect()));
        } else if !c.is_whitespace() {
            tokens.push(Token::Punctuation(c));
        }
    }
    tokens
}

/// Reads up to the closing quote. An escape that is not undone here is kept as it is written.
fn string_literal(chars: &mut Peekable<Chars>, quote: char) -> String {
    let mut text = String::new();
    while let Some(c) = chars.next() {
        if c == quote {
            break;
        }
        if c != '\\' {
            text.push(c);
            continue;
        }
        match chars.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(escaped) if escaped.is_ascii_punctuation() => text.push(escaped),
            other => text.extend([Some('\\'), other].into_iter().flatten()),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn found(script: &str) -> Value {
        calls(script).into_iter().map(|call| json!([call.tool, call.arguments])).collect()
    }

    #[test]
    fn calls_are_found_however_they_are_written() {
        for script in [
            r#"text(await tools.exec_command({"cmd": "echo \"a\"", "yield_time_ms": 30000}));"#,
            "// Don't use tools.other().\nawait tools.exec_command({ cmd: 'echo \"a\"', yield_time_ms: 30_000 })",
            "const cmd = `echo \"a\"`;\nconst r = await tools\n  .exec_command({cmd, yield_time_ms:30000});",
        ] {
            assert_eq!(found(script), json!([["exec_command", {"cmd": "echo \"a\"", "yield_time_ms": 30000}]]));
        }
        let patch = json!([["apply_patch", {"patch": "*** Begin Patch\n+tools.x()"}]]);
        assert_eq!(found(r#"await tools.apply_patch("*** Begin Patch\n+tools.x()")"#), patch);
        assert_eq!(found("const p = `*** Begin Patch\n+tools.x()`; await tools.apply_patch(p)"), patch);
        assert_eq!(options("// @exec: {\"yield_time_ms\": 5}\ntext(1)"), json!({"yield_time_ms": 5}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_command_comes_back_as_it_was_written(commands in prop::collection::vec("[ -~\n\té日]{0,40}", 1..4)) {
            let call = |command| format!("text(await tools.exec_command({}));", json!({"cmd": command}));
            let expected: Value = commands.iter().map(|command| json!(["exec_command", {"cmd": command}])).collect();
            prop_assert_eq!(found(&commands.iter().map(call).collect::<String>()), expected);
        }
    }
}
