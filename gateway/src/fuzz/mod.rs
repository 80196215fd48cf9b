//! Fuzz targets. `tests/fuzz` runs them under libFuzzer, and the unit tests run them on their seeds.

mod csp;
mod html;
mod json;
mod oauth;
mod openapi;
mod routes;
mod schema;

// Only `examples/fuzz.rs` uses it.
#[cfg(feature = "fuzz")]
use libfuzzer_sys as _;

/// Panics if a property does not hold. Gives `None` if the input was refused before any applied.
pub type Target = fn(&[u8]) -> Option<()>;

/// Each has its seeds in `seeds/NAME.txt`, one to a paragraph.
pub const TARGETS: [(&str, Target); 7] = [
    ("csp", csp::check),
    ("html", html::check),
    ("json", json::check),
    ("oauth", oauth::check),
    ("openapi", openapi::check),
    ("routes", routes::check),
    ("schema", schema::check),
];

#[test]
fn every_seed_reaches_its_targets_properties_and_has_them() {
    for (name, target) in TARGETS {
        let file = format!("{}/src/fuzz/seeds/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_to_string(file).unwrap().trim_end().split("\n\n") {
            assert!(target(seed.as_bytes()).is_some(), "{name} refuses {seed}");
        }
    }
}
