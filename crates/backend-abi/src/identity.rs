//! The builtins' schemas, and the digest that tells one interface from another.

const BUILTINS: &str = include_str!("builtins.txt");

/// A digest of this interface: of its declarations and of the builtins' schemas.
pub const DIGEST: u64 = digest(&[include_bytes!("lib.rs"), BUILTINS.as_bytes()]);

/// The 64-bit FNV-1a hash of `parts`, one after the other. Every compiler gives the same one.
pub const fn digest(mut parts: &[&[u8]]) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    while let [part, others @ ..] = parts {
        let mut bytes = *part;
        while let [byte, rest @ ..] = bytes {
            hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            bytes = rest;
        }
        parts = others;
    }
    hash
}

/// The schema of the builtin with this full name.
pub fn builtin_schema(name: &[u8]) -> Option<&'static str> {
    let is_named = |line: &&str| {
        let rest = line.as_bytes().strip_prefix(name);
        line.starts_with("tensorx::") && rest.is_some_and(|rest| rest.starts_with(b"("))
    };
    BUILTINS.lines().find(is_named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_gives_fnvs_published_value() {
        assert_eq!(digest(&[b"foo", b"bar"]), 0x8594_4171_f739_67e8);
    }

    #[test]
    fn a_builtin_is_found_by_its_whole_name_only() {
        let schema = builtin_schema(b"tensorx::grad");
        assert_eq!(schema, Some("tensorx::grad(Tensor self) -> Tensor?"));
        assert_eq!(builtin_schema(b"tensorx::gra"), None);
    }
}
