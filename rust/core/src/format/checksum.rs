//! The checksum of a file's content. It is the same in every version.

use serde_json::Value;

/// Hashes what a value means rather than how it is written, so that re-indenting a file or changing
/// its line ends is no edit.
fn hash(value: &Value, hasher: &mut crc32fast::Hasher) {
    let start = |hasher: &mut crc32fast::Hasher, tag: u8, number: u64| {
        hasher.update(&[tag]);
        hasher.update(&number.to_le_bytes());
    };
    match value {
        Value::Null => start(hasher, b'0', 0),
        Value::Bool(flag) => start(hasher, b'b', u64::from(*flag)),
        Value::Number(number) => start(hasher, b'n', (number.as_f64().unwrap_or(f64::NAN) + 0.0).to_bits()),
        Value::String(text) => {
            start(hasher, b's', text.len() as u64);
            hasher.update(text.as_bytes());
        }
        Value::Array(items) => {
            start(hasher, b'a', items.len() as u64);
            items.iter().for_each(|item| hash(item, hasher));
        }
        Value::Object(members) => {
            start(hasher, b'o', members.len() as u64);
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            for (key, member) in members {
                hash(&key.as_str().into(), hasher);
                hash(member, hasher);
            }
        }
    }
}

pub fn checksum(content: &Value) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hash(content, &mut hasher);
    format!("{:08x}", hasher.finalize())
}
