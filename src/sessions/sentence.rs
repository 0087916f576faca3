//! Whether one sentence asks something of its reader, in English, Japanese or Chinese.
//!
//! The rules are made of lists of phrases, each written as one string with "|" between its phrases. An English phrase
//! matches whole words in any letter case, and any other matches anywhere.

use super::words::CLOSERS;

const WRITER: &str = "i|i'll|i'm|i'd|me|we|we'll|我";
const READER: &str = "you|your|you've|you're|你|您";
/// These are the things that a reader gives when they answer.
const ANSWERS: &str = "confirm|confirmed|confirmation|approve|approved|approval|go ahead|decide|decision|answer|\
    answers|reply|input|say|choose|pick|choice|sign off|agree|\
    教え|知らせ|指示|選|貼|返信|返答|回答|送|共有|決め|言っ|連絡|承認|判断|提供|申し|伝え|許可|続け|進め|\
    告|确认|选|贴|回复|回覆|决定|決定|问|問|说|說|授权|授權|批准|继续|繼續";

/// A sentence is a request if it holds a phrase from every list of one of these rules.
const REQUEST_RULES: &[&[&str]] = &[
    // The writer asks outright.
    &["let me know|tell me|say the word|your call|want me to|like me to|and paste|then paste|\
        告诉我|告訴我|跟我说|跟我說|回复我|回覆我|一声|一聲|要不要|請確認|お待ちして"],
    &["ください|下さい|お願い|いただけ|ほしい|请|請", ANSWERS],
    // The writer offers something.
    &[
        "if you want|if you'd like|if you would like|if you like|if you prefer|if you'd prefer|if you'd rather|\
        unless you'd like|unless you want|如果你想|如果你要|如果你愿意|如果你願意|如果需要|如需|的话|的話",
        WRITER,
    ],
    &["happy to|glad to|unless you'd like|よろしければ|よければ|必要であれば|必要なら|問題なければ|问题的话|問題的話"],
    // The writer waits for the reader.
    &["once|until|when|after|if|without|before|后|後", READER, ANSWERS, "i|i'll|i'm|ready|我"],
    &["awaiting|waiting for|waiting on|wait for", "you|your|approval|confirmation|go ahead"],
    &["need your|need you to|needs your|需要你|需要您|等你|等您|待你|待您|确认后我|確認後我"],
    &["i need", "before i|from you|to continue|to proceed|to go on"],
    &["if that|if this|if it", "sounds|looks|works for you", WRITER],
];
/// With one of these, a request is only a courtesy, as in "Let me know if anything breaks".
const COURTESY_RULES: &[&[&str]] = &[
    &["if", "any|anything|else|issues|problems|questions|something"],
    &["please note|何かあ|何かござ|他に何か|不明|問題があれば|任何|其他问题|其他問題|随时|隨時"],
    &["如有|如果有|若有", "问题|問題"],
];
/// In these Chinese words, the character for "please" means something else.
const NOT_PLEASE: [&str; 6] = ["请求", "請求", "申请", "申請", "邀请", "邀請"];
/// A sentence that starts with one of these tells the reader to answer.
const IMPERATIVES: &str = "reply|paste|confirm|choose|pick|approve|say|send me|give me|ping me|show me";
/// A clause with one of these states something, and gives no order.
const STATEMENT_WORDS: &str = "if|is|are|was|were|has|have|will|i|i'm|i've|we|it's|still|running";
/// A question with one of these is put to the reader.
const ADDRESSES: &str = "i|me|we|you|your|shall|should|want|ok|okay|or";
/// A question with one of these asks for one of some options that it does not name itself.
const CHOICES: &str = "which|prefer|pick|choose|option|options|these|どれ|どちら|どの|哪|选|選";

/// One sentence of a message.
pub struct Sentence {
    /// Its words in lower case, with a single space before, between and after them.
    words: String,
    /// The sentence as it was written, without the quotes and brackets that close it.
    written: String,
}

impl Sentence {
    pub fn new(text: &str) -> Self {
        let lower =
            NOT_PLEASE.iter().fold(text.to_lowercase().replace('’', "'"), |text, word| text.replace(word, " "));
        let words = lower.split(|c: char| !c.is_alphanumeric() && !"'_".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        Self { words: format!(" {} ", words.join(" ")), written: text.trim_end_matches(CLOSERS).into() }
    }

    fn has(&self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| {
            let is_whole =
                |at: usize| self.words[..at].ends_with(' ') && self.words[at + phrase.len()..].starts_with(' ');
            self.words.match_indices(phrase).any(|(at, _)| !phrase.is_ascii() || is_whole(at))
        })
    }

    fn fits(&self, rules: &[&[&str]]) -> bool {
        rules.iter().any(|rule| rule.iter().all(|phrases| self.has(phrases)))
    }

    fn starts_with(&self, phrases: &str) -> bool {
        let start = self.words.strip_prefix(" just ").unwrap_or(&self.words[1..]);
        phrases.split('|').any(|phrase| start.strip_prefix(phrase).is_some_and(|rest| rest.starts_with(' ')))
    }

    /// Whether it ends in a question mark, or is a question by the grammar of Japanese or Chinese, which need none.
    pub fn is_question(&self) -> bool {
        let end = self.written.trim_end_matches(|c: char| !c.is_alphanumeric() && !"?？_".contains(c));
        end.ends_with(['?', '？', '吗', '嗎'])
            || ["すか", "うか", "せんか"].iter().any(|particle| end.ends_with(particle))
            || self.fits(&[&["你想|你要|你希望|您想|您要|您希望", "哪"]])
    }

    /// Whether it asks for something, or offers something, without being a question.
    pub fn is_request(&self) -> bool {
        // In the middle of a sentence, "Please" with a capital letter is part of a name.
        let says_please = self.starts_with("please") || (self.has("please") && self.written.contains("please"));
        (says_please || self.fits(REQUEST_RULES)) && !self.fits(COURTESY_RULES)
    }

    /// Whether it tells the reader to answer, or to do something that the writer waits for.
    pub fn is_imperative(&self) -> bool {
        let next_words: Vec<_> = self.words.split_whitespace().skip(1).take(2).collect();
        // "Paste works now" and "Confirm dialog added" are reports.
        let is_report = next_words.iter().any(|word| word.ends_with("ed"))
            || next_words.first().is_some_and(|word| word.ends_with('s') && !["yes", "this"].contains(word));
        let dictates_answer = self.words.starts_with(" type _") && self.has("or|to continue|when");
        (self.starts_with(IMPERATIVES) && !is_report) || dictates_answer || self.waits_for_reader()
    }

    /// Whether the writer will go on once the reader has acted, as in "Save it, and I'll check" or "Once you have saved
    /// it, I'll check".
    fn waits_for_reader(&self) -> bool {
        let promise = [" i'll ", " i will ", " i can "].iter().filter_map(|words| self.words.find(words)).min();
        let Some(lead) = promise.map(|at| Self::new(&self.words[..at])) else { return false };
        let is_order = lead.words.ends_with(" and ") && !lead.has(STATEMENT_WORDS) && !lead.words.contains("ed ");
        is_order || lead.starts_with("once you|once you've|after you|after you've")
    }

    /// Whether it is a question that its writer may go on to answer, such as "Why did it fail?" or "What changed?".
    pub fn may_be_rhetorical(&self) -> bool {
        let is_about_the_past = self.has("did|was|were") || self.words.ends_with("ed ");
        let explains = self.starts_with("why")
            || self.has("なぜ|为什么|為什麼")
            || (self.starts_with("what|how") && is_about_the_past);
        explains && !self.has(ADDRESSES) && !self.has(READER)
    }

    /// Whether it is a bare "Yes" or "No", by which a writer answers their own question.
    pub fn is_bare_answer(&self) -> bool {
        [" yes ", " no "].contains(&self.words.as_str()) && !self.is_question()
    }

    /// Whether it is put to the reader. Japanese and Chinese leave the pronouns out, so their questions always are.
    pub fn addresses_reader(&self) -> bool {
        self.has(ADDRESSES) || self.asks_for_choice() || self.words.contains(|c: char| c >= '\u{3040}')
    }

    pub fn asks_for_choice(&self) -> bool {
        self.has(CHOICES)
    }
}
