//! The layers of src/, as ARCHITECTURE.md draws them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each imports only from those before it.
const LAYERS: [&[&str]; 8] =
    [&["sys"], &["presence"], &["install"], &["host_api"], &["hosts"], &["hook", "sessions"], &["msg"], &["cli"]];

/// The code of each module in a layer, by its path, without comments or tests.
fn modules() -> BTreeMap<String, String> {
    fn read(folder: &Path, module: &str, into: &mut BTreeMap<String, String>) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let own = if name == "mod" { module.into() } else { format!("{module}::{name}") };
            match path.extension() {
                _ if ["tests", "simulation"].contains(&name) => {}
                None => read(&path, &own, into),
                Some(extension) if extension == "rs" => {
                    let text = std::fs::read_to_string(&path).unwrap().replace('\r', "");
                    // An indented one is in a module within the file.
                    let text = text.replace("  use super::", "use self::");
                    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
                    into.insert(
                        own,
                        code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"),
                    );
                }
                Some(_) => {}
            }
        }
    }
    let (src, mut modules) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeMap::new());
    let loose = std::fs::read_dir(&src).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let loose: BTreeSet<_> = loose.filter(|name| !LAYERS.concat().contains(&&**name)).collect();
    assert_eq!(Vec::from_iter(loose), ["bin", "fuzzing.rs", "lib.rs"], "everything else belongs in a layer");
    LAYERS.concat().into_iter().for_each(|layer| read(&src.join(layer), layer, &mut modules));
    modules
}

/// Every path that `tree` starts with: `a::{b, c::d}` gives `a::b` and `a::c::d`. Also returns the rest.
fn paths(tree: &str) -> (Vec<String>, &str) {
    let (stem, mut rest) =
        tree.split_at(tree.find(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).unwrap_or(tree.len()));
    if !(rest.starts_with('{') && stem.ends_with("::")) {
        return (vec![stem.into()], rest);
    }
    let mut all = Vec::new();
    while !rest.starts_with('}') {
        let (branches, after) = paths(rest[1..].trim_start());
        all.extend(branches.iter().filter(|it| !it.is_empty()).map(|branch| format!("{stem}{branch}")));
        rest = &after[after.find([',', '}']).unwrap()..];
    }
    (all, &rest[1..])
}

/// For each module, the others that it names.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let modules = modules();
    let of = |(module, code): (&String, &String)| {
        let is_word_start = |at: &usize| !code[..*at].ends_with(|c: char| c.is_alphanumeric() || "_:.".contains(c));
        let starts =
            code.char_indices().filter(|(_, c)| c.is_ascii_lowercase()).map(|(at, _)| at).filter(is_word_start);
        let resolve = |path: String| {
            let mut at: Vec<_> = module.split("::").collect();
            for part in path.split("::") {
                match part {
                    "crate" => at.clear(),
                    "super" => drop(at.pop()),
                    "self" => {}
                    _ => at.push(part),
                }
            }
            (1..=at.len()).rev().map(|length| at[..length].join("::")).find(|it| modules.contains_key(it))
        };
        let named = starts.flat_map(|at| paths(&code[at..]).0).filter(|path| path.contains("::"));
        (module.clone(), named.filter_map(resolve).filter(|other| other != module).collect())
    };
    modules.iter().map(of).collect()
}

#[test]
fn no_import_points_the_wrong_way() {
    let layer = |module: &str| module.split("::").next().unwrap().to_owned();
    let depth = |module: &str| LAYERS.iter().position(|layers| layers.contains(&&*layer(module))).unwrap();
    let imports = imports();
    assert!(
        imports["cli::status"].contains("presence::state")
            && imports["msg::reader"].contains("msg::protocol::main_chat")
    );
    for (module, others) in &imports {
        for other in others {
            assert!(depth(other) < depth(module) || layer(other) == layer(module), "{module} imports {other}");
            let is_pure = ["msg::protocol", "sys::error", "sys::text"].iter().any(|it| other.starts_with(it));
            assert!(is_pure || !module.starts_with("msg::protocol"), "{module} is pure, and imports {other}");
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut left = imports();
    loop {
        let before = left.clone();
        left.retain(|module, others| {
            others.iter().any(|it| before.contains_key(it)) && before.values().any(|it| it.contains(module))
        });
        if left.len() == before.len() {
            break;
        }
    }
    assert_eq!(Vec::from_iter(left.keys()), Vec::<&String>::new());
}

#[test]
fn only_its_own_module_names_a_host_or_a_transport() {
    let modules = modules();
    for (list, marker) in [("hosts", "pub static HOST:"), ("msg::transports", "pub static KIND:")] {
        let owners = modules.iter().filter(|(_, code)| code.contains(marker)).map(|(module, _)| module);
        let names: Vec<_> = owners.map(|module| module.rsplit("::").next().unwrap()).collect();
        assert!(names.len() >= 2, "{names:?}");
        for (module, code) in modules.iter().filter(|(module, _)| !module.starts_with(list)) {
            // Help text may, in a sentence. A name that is a whole string or part of an identifier is a special case.
            let code = code.to_lowercase();
            let is_named = |name: &&&str| {
                [format!("\"{name}\""), format!("{name}::"), format!("{name}_"), format!("_{name}")]
                    .iter()
                    .any(|it| code.contains(it))
            };
            assert_eq!(names.iter().find(is_named), None, "in {module}");
        }
    }
}

#[test]
fn the_protocol_touches_no_file_clock_process_or_socket() {
    let banned =
        ["std::fs", "std::io", "std::net", "std::process", "std::thread", "std::env", "std::time", "clock::", "std::{"];
    let modules = modules();
    let protocol: Vec<_> = modules.iter().filter(|(module, _)| module.starts_with("msg::protocol")).collect();
    assert!(protocol.len() > 10);
    for (module, code) in protocol {
        assert_eq!(banned.iter().find(|name| code.contains(*name)), None, "in {module}");
    }
}

/// A test build keeps its symbols, so this sees what the linker has kept.
#[test]
#[cfg(unix)]
fn the_hook_links_no_network_database_or_markdown_code() {
    let links = |program: &str, name: &str| {
        let symbol_prefix = format!("{}{name}", name.len());
        memchr::memmem::find(&symbol_names(program), symbol_prefix.as_bytes()).is_some()
    };
    let messaging = if cfg!(feature = "msg") { &["ureq", "rustls", "rusqlite"][..] } else { &[] };
    for name in messaging.iter().chain(&["pulldown_cmark", "unicode_width"]) {
        assert!(links(crate::support::AFKSWITCH, name), "the search cannot see {name} even in afkswitch");
        assert!(!links(crate::support::HOOK, name), "presence-hook links {name}");
    }
}

/// `nm` comes with the linker that Rust needs.
#[cfg(unix)]
fn symbol_names(program: &str) -> Vec<u8> {
    let output = std::process::Command::new("nm").arg(program).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}
