//! The question and the summary of a message.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unicode_width::UnicodeWidthStr;

use super::*;

fn asked(message: &str) -> Option<String> {
    ModelMessage::parse(message.into()).question.map(|question| question.whole())
}

#[test]
fn a_closing_question_is_found_with_its_options() {
    let long = "The migration ran. ".repeat(20);
    for (message, expected) in [
        ("Done.\nShall I push?", "Shall I push?"),
        (
            "Two ways.\n\nWhich do you want?\n\n1. Keep it.\n2. Drop it,\n   for good.",
            "Which do you want?\n1. Keep it.\n2. Drop it, for good.",
        ),
        ("**Postgres or SQLite?**\r\n- Postgres\r\n- SQLite", "Postgres or SQLite?\n- Postgres\n- SQLite"),
        (
            "Done. Should I use v1.2, e.g. for docs? Or wait? Let me know.",
            "Should I use v1.2, e.g. for docs? Or wait? Let me know.",
        ),
        ("Questions:\n1. Drop the table?\n2. Push?", "Drop the table? Push?"),
        ("Ready. Shall I run this?\n```\nrm -rf old\n```", "Shall I run this?\nrm -rf old"),
        ("Which do you want?\nA) red\nB) blue\n\nI would pick red.", "Which do you want?\nA) red\nB) blue"),
        (
            &format!("Which do you want?\n1. Keep it\n2. Drop it\n\n{long}"),
            "Which do you want?\n1. Keep it\n2. Drop it",
        ),
        (
            "Which do you want?\nOption 1: keep.\nOption 2: drop.",
            "Which do you want?\nOption 1: keep.\nOption 2: drop.",
        ),
        ("Which colour?\n\nOptions:\n- red?\n- blue", "Which colour?\n- red?\n- blue"),
        ("## Which one?\n- red\n- blue", "Which one?\n- red\n- blue"),
        ("Done. Drop the old table? (yes/no)", "Drop the old table? (yes/no)"),
        ("Proceed with the deploy? [y/N]", "Proceed with the deploy? [y/N]"),
        ("Should I push?\n\nNothing is committed yet.", "Should I push?"),
        ("Done. Shall I push?\n\nDecided: tabs\nPut off: the deploy", "Shall I push?"),
        ("完成了。要推送吗？", "要推送吗？"),
    ] {
        assert_eq!(asked(message).as_deref(), Some(expected), "{message}");
    }
}

#[test]
fn a_question_comes_with_what_it_is_about() {
    for (message, expected) in [
        (
            "### Option A: patch it\nQuick.\n\n- a\n- b\n\n### Option B: rewrite it\nSlow.\n\nWhich do you want?",
            "Which do you want?\nOption A: patch it\nOption B: rewrite it",
        ),
        ("Tests pass.\n\nThe old table still has 3 rows.\n\nDrop it?", "Drop it?\nThe old table still has 3 rows."),
        (
            "Two ways:\n\n**1. Batches** - slow\n\n**2. At once** - locks\n\nWhich one?",
            "Which one?\n1. Batches - slow\n2. At once - locks",
        ),
        ("- `tabs`\n- `spaces`\n\nI lean to tabs.\n\nWhich do you prefer?", "Which do you prefer?\n- tabs\n- spaces"),
        (
            "| Way | Cost |\n|-|-|\n| A | slow |\n| B | risky |\n\n哪個方向合適？",
            "哪個方向合適？\n- A; slow\n- B; risky",
        ),
        (
            "It is fixed. The cache is never cleared, though. Want me to add that?",
            "Want me to add that?\nIt is fixed. The cache is never cleared, though.",
        ),
        ("The new schema is in `db.sql`.\n\n- a\n- b\n\nLook right?", "Look right?\nThe new schema is in db.sql. a; b"),
    ] {
        assert_eq!(asked(message).as_deref(), Some(expected), "{message}");
    }
}

#[test]
fn a_request_or_an_offer_asks_without_a_question_mark() {
    for message in [
        "I cannot see the log. Please paste it.",
        "Let me know which you prefer.",
        "I can add a test too if you’d like.",
        "Reply \"go\" and I will start.",
        "Run it on your machine and paste the output.",
        "I need your API key to go on.",
        "Turn on the write scope, save, and I'll try again.",
        "Once you have logged in, I'll deploy.",
        "I'll hold off on pushing until you confirm.",
        "I need the staging URL before I can continue.",
        "If that sounds right, I'll go ahead.",
        "Awaiting approval to deploy.",
        "**Type \"approved\" or describe issues**",
        "問題なければ実装に進みます。",
        "确认后我就开始执行。",
        "你想用哪种方式",
        "どちらにしますか。",
        "エラーの内容を教えてください。",
        "请把日志贴给我。",
        "方案整理好了，等你確認。",
    ] {
        assert!(asked(&format!("The build is done.\n\n{message}")).is_some(), "{message}");
    }
}

#[test]
fn a_report_asks_nothing() {
    for message in [
        "",
        "Why did it fail? The cache was stale.",
        "What changed?\n- the cache\n- the tests",
        "## Is it safe?\nIt is, since nothing is deleted.",
        "See https://example.com/?q=1",
        "It now uses `read()?`",
        "Fixed:\n```\nlet x = y?\n```",
        "The dialog now says \"Are you sure?\" first.",
        "The draft:\n\n> Could you send the log?",
        "Checked:\n- Tests pass? Yes.\n- Lint is clean.",
        "Done. Let me know if you need anything else.",
        "Paste works in the editor now.",
        "Pass `--fast` if you want a quicker build.",
        "So, is it a bug? No. It is documented.",
        "When you confirm the dialog, the row is deleted.",
        "なぜ失敗したのか？原因はタイムアウトでした。",
        "動作確認は `npm run dev` を実行してください。",
        "已修复。请刷新页面查看效果。",
        "Release Please opened a pull request.",
        "The tests are running, and I'll report back.",
        "Started the build and I'll check it later.",
        "詳細はREADMEをご覧ください。",
        "完了しました。何かあればお知らせください。",
        "已提交申请，请求已经发出。",
        &format!("Should I push?\n\n{}", "The migration ran. ".repeat(20)),
    ] {
        assert_eq!(asked(message), None, "{message}");
    }
}

#[test]
fn a_summary_is_one_line_of_plain_prose() {
    for (message, expected) in [
        ("## Summary\n\n**Done.** See [the `docs`](https://a.example).\n\nDecided: tabs", "Done. See the docs."),
        ("Changes:\n\n1. **Parser** is new\n2. Tests\n\n| a |\n|-|\n| b |", "Changes: Parser is new; Tests"),
        ("Committed:\n\n```text\nabc123 Fix it\nmore\n```", "Committed: abc123 Fix it"),
        ("# Only a heading", "Only a heading"),
        ("**完成：**全部通過。", "完成：全部通過。"),
        ("Decided: tabs", ""),
    ] {
        assert_eq!(ModelMessage::parse(message.into()).summary, expected);
    }
}

/// Messages made of the pieces that the rules look for, in any order.
fn any_message() -> impl Strategy<Value = String> {
    let pieces = "\n|\n\n|\r|\t| |  |- |1. |A) |Option 1|> |# |**|*|__|`|```|\"|“|”|「|」|[|](x)|<b>|---|?|？|.|。|:|\
        Decided:|Put off|Which|please|why did|请|完成|é|İ|🤔|\u{fe0f}|\x1b|word";
    let pieces: Vec<_> = pieces.split('|').chain(["|", "\n|-|-|\n"]).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..80).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_message_has_a_safe_summary_and_no_empty_question(source in any_message()) {
        let message = ModelMessage::parse(source);
        prop_assert!(message.summary.width() <= SUMMARY_COLUMNS && !message.summary.contains(char::is_control));
        prop_assert!(message.question.is_none_or(|question| !question.sentence.is_empty()));
    }

    #[test]
    fn a_last_question_and_a_last_step_put_off_are_found_after_any_message(source in any_message()) {
        // Code that is never closed would take in the rest.
        let source = source.replace("```", "").replace("<b>", "");
        let message = ModelMessage::parse(format!("{source}\n\n# Next\n\nShall I push?\n\nPut off: the deploy"));
        prop_assert_eq!(message.question.map(|question| question.sentence), Some("Shall I push?".into()));
        prop_assert_eq!(message.decisions.last().map(|decision| decision.text.as_str()), Some("the deploy"));
    }
}
