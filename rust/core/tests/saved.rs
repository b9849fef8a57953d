//! Files that Python saved load and predict in Rust.

use eikg_core::Saved;
use ndarray::Array2;
use serde_json::Value;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{name}.json")).unwrap()
}

#[test]
fn every_fixture_predicts_what_it_did() {
    let cases: serde_json::Map<String, Value> = serde_json::from_str(&read("predictions")).unwrap();
    assert!(cases.len() >= 5);
    for (name, case) in cases {
        let rows: Vec<Vec<f64>> = serde_json::from_value(case["rows"].clone()).unwrap();
        let expected: Vec<f64> = serde_json::from_value(case["values"].clone()).unwrap();
        let x = Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap();
        let predicted =
            Saved::from_json(&read(&name)).unwrap().model.predictor().predict(&x.view().into()).unwrap();
        assert_eq!(predicted.len(), expected.len());
        assert!(predicted.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-12 * b.abs()), "{name}");
    }
}

#[test]
fn no_truncation_loads_and_no_changed_byte_changes_the_model() {
    let text = read("v1/EIKGPolynomialRegressor");
    let original = Saved::from_json(&text).unwrap().to_json();
    for at in 0..text.trim_end().len() {
        assert!(Saved::from_json(&text[..at]).is_err());
        for other in ["7", "\"", "}", "-"] {
            // A change to a seventeenth digit may well read as the same number.
            let changed = Saved::from_json(&format!("{}{other}{}", &text[..at], &text[at + 1..]));
            assert!(changed.ok().is_none_or(|saved| saved.to_json() == original), "byte {at}");
        }
    }
}
