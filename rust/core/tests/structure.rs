//! The floors point one way, no files import each other, and saved files depend on no live type.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the lowest. Each may use only itself and those before it.
const FLOORS: [&str; 10] = [
    "errors",
    "engine",
    "expression",
    "inputs",
    "validation",
    "models",
    "explain",
    "export",
    "format",
    "remote",
];

/// The text of every source file, without its tests, by its path from `src`.
fn sources(folder: &Path, prefix: &str, found: &mut BTreeMap<String, String>) {
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            sources(&entry.path(), &format!("{name}/"), found);
        } else if !name.ends_with("tests.rs") && name != "lib.rs" {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            found.insert(name, text.split("#[cfg(test)]").next().unwrap().to_owned());
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// For each file, the files that define what it imports.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let mut files = BTreeMap::new();
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut files);
    let defines = |text: &str, name: &str| {
        let is_keyword = |word: &&str| {
            [
                "pub", "crate", "super", "unsafe", "const", "static", "fn", "struct", "enum", "trait",
                "type", "use",
            ]
            .contains(word)
        };
        text.lines()
            .any(|line| line.starts_with("pub") && words(line).find(|word| !is_keyword(word)) == Some(name))
    };
    let imported = |file: &str, statement: &str| {
        let folder = &file[..=file.rfind('/').unwrap()];
        let path = statement.replace("crate::", "").replace("super::", folder).replace("::", "/");
        let Some((module, names)) = path.rsplit_once('/') else { return Vec::new() };
        let is_source = |(other, text): &(&String, &String)| {
            other.starts_with(module)
                && !other.ends_with("mod.rs")
                && words(names).any(|name| defines(text, name) || **other == format!("{module}/{name}.rs"))
        };
        files.iter().filter(is_source).map(|(other, _)| other.clone()).collect()
    };
    let of_file = |(file, text): (&String, &String)| {
        let statements = text.split("\nuse ").skip(1).map(|rest| rest.split(';').next().unwrap());
        (file.clone(), statements.flat_map(|statement| imported(file, statement)).collect())
    };
    files.iter().map(of_file).collect()
}

#[test]
fn every_import_points_to_the_same_floor_or_a_lower_one() {
    let floor = |file: &str| FLOORS.iter().position(|floor| file.starts_with(floor)).expect(file);
    let imports = imports();
    assert!(imports["models/regressor/fit.rs"].contains("engine/summary/merge.rs"));
    for (file, used) in &imports {
        assert!(used.iter().all(|other| floor(other) <= floor(file)), "{file} uses {used:?}");
    }
}

#[test]
fn imports_form_no_cycle() {
    let mut left = imports();
    let is_ready =
        |left: &BTreeMap<_, _>, used: &BTreeSet<String>| !used.iter().any(|other| left.contains_key(other));
    while let Some(file) = left.iter().find(|(_, used)| is_ready(&left, used)).map(|(file, _)| file.clone()) {
        left.remove(&file);
    }
    assert!(left.is_empty(), "a cycle lies among {:?}", left.keys());
}

/// Together with the test that loads the fixtures, this shows that they load through frozen structs alone.
#[test]
fn the_structs_of_each_file_version_use_no_live_type() {
    let imports = imports();
    assert_eq!(imports["format/v1.rs"], BTreeSet::from(["format/reals.rs".to_owned()]));
    assert!(imports["format/reals.rs"].is_empty());
    assert!(
        imports["format/v2.rs"].iter().all(|file| ["format/v1.rs", "format/reals.rs"].contains(&&**file))
    );
    for text in [include_str!("../src/format/v1.rs"), include_str!("../src/format/v2.rs")] {
        assert!(!text.contains("crate::"));
    }
}
