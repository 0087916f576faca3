//! Whether one sentence asks something of its reader, in English, Japanese or Chinese.

use super::words::CLOSERS;

/// These ask or offer wherever they stand in a sentence. English ones match whole words.
const REQUESTS: &[&str] = &[
    // The writer asks for an answer.
    "let me know",
    "tell me",
    "say the word",
    "your call",
    "up to you",
    "need your",
    "need you to",
    "needs your",
    "for your approval",
    "your go ahead",
    "waiting for you",
    "waiting for your",
    "waiting on you",
    "waiting on your",
    "awaiting your",
    "until you say",
    "once you confirm",
    "ください",
    "下さい",
    "お願いします",
    "いただけ",
    "お待ちして",
    "告诉我",
    "告訴我",
    "跟我说",
    "跟我說",
    "回复我",
    "回覆我",
    "一声",
    "一聲",
    "等你",
    "等您",
    "待你",
    "待您",
    // The writer offers something.
    "if you want",
    "if you'd like",
    "if you would like",
    "if you like",
    "if you prefer",
    "if you'd prefer",
    "if you'd rather",
    "unless you'd like",
    "unless you want",
    "want me to",
    "like me to",
    "よろしければ",
    "必要であれば",
    "必要なら",
    "要不要",
    "需要我",
    "要我",
    "如果你想",
    "如果你要",
    "如果你愿意",
    "如果你願意",
    "如果需要",
];
/// A sentence that starts with one of these tells the reader to answer.
const IMPERATIVES: &[&str] =
    &["reply", "paste", "confirm", "choose", "pick", "approve", "say", "send me", "give me", "ping me", "show me"];
/// A clause with one of these states something, and gives no order.
const STATEMENT_WORDS: &[&str] =
    &["if", "is", "are", "was", "were", "has", "have", "will", "i", "i'm", "i've", "we", "it's", "still", "running"];
/// With one of these, a conditional request is only a courtesy, as in "Let me know if anything breaks".
const VAGUE: &[&str] = &["any", "anything", "else", "issues", "problems", "questions", "something"];
/// The same in Japanese and Chinese, where these phrases hold the condition too.
const COURTESIES: &[&str] = &[
    "何かあ",
    "何かござ",
    "他に何か",
    "不明",
    "問題があれば",
    "有问题",
    "有問題",
    "任何",
    "其他问题",
    "其他問題",
    "ご覧",
    "参照",
    "ご注意",
    "随时",
    "隨時",
];
/// A question with one of these is put to the reader.
const ADDRESSES: &[&str] = &["i", "me", "we", "you", "your", "shall", "should", "want", "ok", "okay"];
/// A question with one of these asks for a choice.
const CHOICES: &[&str] =
    &["which", "prefer", "pick", "choose", "option", "options", "these", "どれ", "どちら", "どの", "哪", "选", "選"];

/// A sentence in lower case, with single spaces around its words.
pub struct Sentence {
    words: String,
    /// The sentence as written, without the quotes and brackets that close it.
    written: String,
}

impl Sentence {
    pub fn new(text: &str) -> Self {
        let lower = text.to_lowercase().replace('’', "'");
        let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric() && !"'_".contains(c)).collect();
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        Self { words: format!(" {} ", words.join(" ")), written: text.trim_end_matches(CLOSERS).into() }
    }

    fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|&phrase| {
            let is_whole =
                |at: usize| self.words[..at].ends_with(' ') && self.words[at + phrase.len()..].starts_with(' ');
            self.words.match_indices(phrase).any(|(at, _)| !phrase.is_ascii() || is_whole(at))
        })
    }

    fn starts_with(&self, phrases: &[&str]) -> bool {
        let start = self.words.strip_prefix(" just").unwrap_or(&self.words);
        phrases.iter().any(|phrase| start[1..].strip_prefix(phrase).is_some_and(|rest| rest.starts_with(' ')))
    }

    /// Whether it ends in a question mark, or in the particle that Japanese and Chinese can use instead.
    pub fn is_question(&self) -> bool {
        let end = self.written.trim_end_matches(|c: char| !c.is_alphanumeric() && !"?？_".contains(c));
        end.ends_with(['?', '？', '吗', '嗎'])
            || ["すか", "うか", "せんか"].iter().any(|particle| end.ends_with(particle))
    }

    /// Whether it asks for something, or offers something, without being a question.
    pub fn is_request(&self) -> bool {
        let is_courtesy = (self.has(&["if"]) && self.has(VAGUE)) || self.has(COURTESIES) || self.has(&["please note"]);
        !is_courtesy && (self.has(REQUESTS) || self.has_please() || self.has_chinese_please())
    }

    /// In the middle of a sentence, "Please" with a capital letter is part of a name.
    fn has_please(&self) -> bool {
        self.starts_with(&["please"]) || (self.has(&["please"]) && self.written.contains("please"))
    }

    /// 请 is "please" at the start of a clause. Elsewhere it is part of a word such as 申请.
    fn has_chinese_please(&self) -> bool {
        let mut clauses = self.words.split(' ').filter_map(|clause| clause.strip_prefix(['请', '請']));
        clauses.any(|rest| !rest.starts_with('求') && !rest.starts_with("注意") && !rest.starts_with(['参', '參']))
    }

    /// Whether it tells the reader to answer, as in "Reply yes to go on".
    pub fn is_imperative(&self) -> bool {
        // "Paste works now" and "Reply posted" are reports.
        let second_word = self.words.split(' ').nth(2).unwrap_or_default();
        let is_report =
            second_word.ends_with("ed") || (second_word.ends_with('s') && !["yes", "this"].contains(&second_word));
        (self.starts_with(IMPERATIVES) && !is_report)
            || self.has(&["and paste", "then paste"])
            || self.waits_for_reader()
    }

    /// Whether the writer will go on once the reader has acted, as in "Save it, and I'll check" or "Once you have saved
    /// it, I'll check".
    fn waits_for_reader(&self) -> bool {
        let promise = [" i'll ", " i will ", " i can "].iter().filter_map(|words| self.words.find(words)).min();
        let Some(lead) = promise.map(|at| Self::new(&self.words[..at])) else { return false };
        let is_order = lead.words.ends_with(" and ") && !lead.has(STATEMENT_WORDS) && !lead.words.contains("ed ");
        is_order || lead.starts_with(&["once you", "once you've", "after you", "after you've"])
    }

    /// Whether it is a question that its writer goes on to answer, such as "Why did it fail?" or "What changed?".
    pub fn may_be_rhetorical(&self) -> bool {
        let is_about_the_past = self.has(&["did", "was", "were"]) || self.words.ends_with("ed ");
        let explains = self.starts_with(&["why"]) || (self.starts_with(&["what", "how"]) && is_about_the_past);
        explains && !self.has(ADDRESSES)
    }

    /// Whether it is put to the reader. Japanese and Chinese leave the pronouns out, so their questions always are.
    pub fn addresses_reader(&self) -> bool {
        self.has(ADDRESSES) || self.asks_for_choice() || self.words.contains(|c: char| c >= '\u{3040}')
    }

    /// Whether it asks for one of some options that it does not name itself.
    pub fn asks_for_choice(&self) -> bool {
        self.has(CHOICES)
    }
}
