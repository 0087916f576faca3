//! The temp files that an install or an uninstall leaves when it is killed.

use camino::{Utf8Path, Utf8PathBuf};

use super::layout::Layout;
use super::plan::Plan;
use crate::sys::files;

/// Plans to remove every temp file in the folders of `layout`, and beside its other files and `rules`.
pub fn remove(plan: &mut Plan, layout: &Layout, rules: Option<&Utf8Path>) {
    for folder in &layout.folders {
        // The folder need not have its stamp, since that is one of the files that may not have been finished.
        for temp in temp_files_below(&folder.path) {
            plan.remove(temp, &folder.path);
        }
    }
    let single_files = layout.files.iter().map(|(path, _)| path.as_path());
    for path in single_files.chain([layout.hooks_file.as_path()]).chain(rules) {
        // A linked file is written beside its target, and its backup beside the link.
        for spelling in [path.to_owned(), files::resolve(path)] {
            let neighbours = spelling.parent().map(entries).unwrap_or_default();
            for temp in neighbours.into_iter().filter(|path| is_temp(path) && path.is_file()) {
                plan.remove(temp.clone(), &temp);
            }
        }
    }
}

fn temp_files_below(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut found = Vec::new();
    for path in entries(folder) {
        if is_temp(&path) {
            found.push(path);
        } else if !path.is_symlink() {
            found.extend(temp_files_below(&path));
        }
    }
    found
}

fn entries(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path()).collect()
}

fn is_temp(path: &Utf8Path) -> bool {
    path.as_str().ends_with(files::TEMP_SUFFIX)
}
