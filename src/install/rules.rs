//! Our allow rules among the user's own, in a settings file. `ours` is objects that end in lists of rules.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::plan::Plan;
use super::shared::{self, Share};
use crate::sys::error::Result;

/// The rules that let a host's agents run `afkswitch msg`, and the file that they go in.
pub struct Rules {
    pub path: Utf8PathBuf,
    /// JSON joins the user's settings. Anything else is a file of our own.
    pub text: &'static str,
}

impl Rules {
    pub fn set(&self, plan: &mut Plan, wanted: bool) -> Result<()> {
        match (serde_json::from_str(self.text), wanted) {
            (Ok(ours), true) => shared::add(plan, &self.path, &Lists(ours)),
            (Ok(ours), false) => shared::remove(plan, &self.path, &Lists(ours)),
            (Err(_), true) => plan.set(self.path.clone(), Some(self.text.into())),
            (Err(_), false) => {
                plan.remove(self.path.clone(), self.path.parent().unwrap_or(&self.path));
                Ok(())
            }
        }
    }
}

struct Lists(Value);

impl Share for Lists {
    fn add(&self, theirs: &mut Value) -> Result<(), String> {
        add(theirs, &self.0)
    }

    fn remove(&self, theirs: &mut Value) {
        remove(theirs, &self.0);
    }
}

/// Appends the rules that are missing. The error names the key at fault.
fn add(theirs: &mut Value, ours: &Value) -> Result<(), String> {
    if theirs.is_null() {
        *theirs = ours.clone();
    }
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => ours.iter().try_for_each(|(key, ours)| {
            add(theirs.entry(key).or_insert(Value::Null), ours).map_err(|problem| format!("`{key}`: {problem}"))
        }),
        (Value::Array(theirs), Value::Array(ours)) => {
            let missing: Vec<_> = ours.iter().filter(|rule| !theirs.contains(rule)).cloned().collect();
            theirs.extend(missing);
            Ok(())
        }
        (_, Value::Array(_)) => Err("expected a list".into()),
        _ => Err("expected an object".into()),
    }
}

/// Takes the rules out, with whatever held nothing else. Returns whether `theirs` itself is now such a thing.
fn remove(theirs: &mut Value, ours: &Value) -> bool {
    let before = theirs.clone();
    match (&mut *theirs, ours) {
        (Value::Object(theirs), _) => theirs.retain(|key, theirs| !remove(theirs, &ours[key])),
        (Value::Array(theirs), Value::Array(ours)) => theirs.retain(|rule| !ours.contains(rule)),
        _ => {}
    }
    *theirs != before && (*theirs == json!({}) || *theirs == json!([]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::files::{self, Mode};

    fn rules_in(folder: &tempfile::TempDir) -> Rules {
        let text = r#"{"permissions": {"allow": ["afkswitch a", "afkswitch b"]}, "sandbox": {"but": ["afkswitch a"]}}"#;
        Rules { path: camino::absolute_utf8(folder.path().join("settings.json")).unwrap(), text }
    }

    fn plan(rules: &Rules, wanted: bool) -> Plan {
        let mut plan = Plan::default();
        rules.set(&mut plan, wanted).unwrap();
        assert!(!plan.describe().contains("SECRET"));
        plan
    }

    fn text(rules: &Rules) -> String {
        String::from_utf8(files::read(&rules.path).unwrap().unwrap()).unwrap()
    }

    #[test]
    fn settings_come_back_byte_for_byte_and_a_later_change_is_kept() {
        let saved = [
            "{\n    \"env\": {\"KEY\": \"SECRET\"},\n    \"permissions\": {\n        \"allow\": [\"Read\"]\n    }\n}",
            "\u{feff}{\r\n\t\"permissions\": {\r\n\t\t\"allow\": [\r\n\t\t\t\"SECRET\"\r\n\t\t]\r\n\t},\r\n\t\"sandbox\": {}\r\n}\r\n",
            "{\n  \"permissions\": {\n    \"allow\": [],\n    \"deny\": [\"SECRET\"]\n  },\n  \"big\": 12345678901234567890123.10,\n  \"sandbox\": null\n}\n",
        ];
        let minified = r#"{"env":{"KEY":"SECRET"},"permissions":{"allow":[ ]}}"#;
        for (saved, is_changed) in
            saved.iter().flat_map(|text| [(text, false), (text, true)]).chain([(&minified, false)])
        {
            let folder = tempfile::tempdir().unwrap();
            let rules = rules_in(&folder);
            let change = |text: &str| if is_changed { text.replace("SECRET", "other") } else { text.into() };
            files::write(&rules.path, saved.as_bytes(), Mode::Kept).unwrap();
            plan(&rules, true).apply().unwrap();
            assert!(text(&rules).contains("afkswitch b") && plan(&rules, true).is_empty());
            files::write(&rules.path, change(&text(&rules)).as_bytes(), Mode::Kept).unwrap();
            plan(&rules, false).apply().unwrap();
            assert_eq!((text(&rules), shared::backup_of(&rules.path).exists()), (change(saved), is_changed));
        }
    }

    #[test]
    fn a_change_made_after_the_plan_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let rules = rules_in(&folder);
        files::write(&rules.path, b"{}", Mode::Kept).unwrap();
        let stale = plan(&rules, true);
        files::write(&rules.path, br#"{"model": "new"}"#, Mode::Kept).unwrap();
        assert!(stale.apply().unwrap_err().what.contains("changed by something else"));
        assert_eq!((text(&rules).as_str(), folder.path().read_dir().unwrap().count()), (r#"{"model": "new"}"#, 1));
    }
}
