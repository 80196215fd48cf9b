//! The gateway's imports point down. docs/architecture.md shows the layers.

use std::{fs, path::Path};

use regex::Regex;

/// From the top. Each folder may import only those after it.
const LAYERS: [&str; 13] = [
    "fuzz", "cli", "server", "calls", "proxy", "relay", "tools", "apps", "identity", "policy",
    "audit", "config", "base",
];

/// The top-level modules that `source` names, where it is `depth` modules below the root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let root = format!(r"(?-u:\b)(?:crate::|(?:super::){{{depth}}})(\{{[^;]*|[a-zA-Z_]+)");
    let (root, nested) = (Regex::new(&root).unwrap(), Regex::new(r"::\{[^{}]*\}").unwrap());
    let paths = root.captures_iter(source).flat_map(|found| {
        let mut group = found[1].to_owned();
        while nested.is_match(&group) {
            group = nested.replace_all(&group, "").into();
        }
        let first = |path: &str| path.trim().split("::").next().unwrap().to_owned();
        Vec::from_iter(group.trim_matches(['{', '}']).split(',').map(first))
    });
    paths.filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_are_found_however_they_are_written() {
    let source =
        "use crate::{a::{B, c::{D}}, e::F,\n};\nuse super::super::g; super::h(); crate::i::j()";
    assert_eq!(imports(source, 2), ["a", "e", "g", "i"]);
}

#[test]
fn no_import_points_up() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut upward = Vec::new();
    for file in glob::glob(&format!("{}/**/*.rs", src.display())).unwrap().flatten() {
        let module = file.strip_prefix(&src).unwrap().with_extension("");
        let names = Vec::from_iter(module.iter().filter(|name| *name != "mod"));
        let Some(layer) = LAYERS.iter().position(|layer| *layer == names[0]) else {
            assert!(names == ["lib"] || names == ["main"], "{module:?} is in no layer");
            continue;
        };
        let source = fs::read_to_string(&file).unwrap();
        // An inline test module is one level deeper, and its `super` is the file itself.
        let (code, tests) = source.split_once("\nmod tests {").unwrap_or((&source, ""));
        let imported = [imports(code, names.len()), imports(tests, names.len() + 1)].concat();
        let above = imported.into_iter().filter(|name| !LAYERS[layer..].contains(&name.as_str()));
        upward.extend(above.map(|name| format!("{} imports {name}", module.display())));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}
