//! What a batch holds, told from its bytes. Two bytes can decode into a finding of several hundred.

use dimout_model::{Failure, Result};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

const MOST_FINDINGS: usize = 500_000;
/// `Findings.definitions` and `Findings.catalogs`, whose entries count one by one.
const LISTS: [u32; 2] = [2, 11];
/// `Findings.accesses`, `Findings.coverage` and `Findings.gaps`.
const PLAIN: [u32; 3] = [3, 7, 8];

pub fn check_size(findings: &[u8]) -> Result<()> {
    let weight = |(number, value)| 1 + if LISTS.contains(&number) { fields(value).count() } else { 0 };
    if findings.len() > MOST_FINDINGS && fields(findings).map(weight).sum::<usize>() > MOST_FINDINGS {
        return Err(Failure::invalid(format!("a batch holds at most {MOST_FINDINGS} findings")));
    }
    Ok(())
}

/// Whether it holds only findings that give the same in any order, and that nothing running waits for.
pub fn is_plain(findings: &[u8]) -> bool {
    fields(findings).all(|(number, _)| PLAIN.contains(&number))
}

/// Each field's number, and its bytes if it has a length. It ends where they cannot be read, as decoding would.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let (number, kind) = (!bytes.is_empty()).then(|| decode_key(&mut bytes).ok())??;
        if kind != WireType::LengthDelimited {
            return skip_field(kind, number, &mut bytes, DecodeContext::default()).ok().map(|()| (number, &[][..]));
        }
        let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
        Some((number, bytes.split_off(..length)?))
    })
}

#[cfg(test)]
mod tests {
    use dimout_model::findings::*;
    use prost::Message;

    use super::*;

    #[test]
    fn the_numbers_are_those_of_the_messages() {
        fn one<T: Default>() -> Vec<T> {
            vec![T::default()]
        }
        let numbers = |findings: Findings| fields(&findings.encode_to_vec()).map(|field| field.0).collect::<Vec<_>>();
        assert_eq!(numbers(Findings { definitions: one(), catalogs: one(), ..Findings::default() }), LISTS);
        assert_eq!(numbers(Findings { accesses: one(), coverage: one(), gaps: one(), ..Findings::default() }), PLAIN);
    }
}
