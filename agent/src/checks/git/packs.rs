//! One object out of a pack, by version 2 of its index. See gitformat-pack(5).

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use super::{LARGEST_OBJECT, inflate};

const INDEX_HEAD: &[u8] = b"\xfftOc\0\0\0\x02";
const IDS_START: u64 = 8 + 256 * 4;
/// Git makes no longer chain of deltas.
const MOST_DELTAS: usize = 4095;
const BY_OFFSET: u8 = 6;
const BY_ID: u8 = 7;

pub struct Pack {
    pub index: File,
    pub data: File,
}

impl Pack {
    /// None if it is not here, or is damaged.
    pub fn object(&self, id: &[u8]) -> Option<Vec<u8>> {
        let (mut offset, mut deltas) = (self.offset_of(id)?, Vec::new());
        while deltas.len() <= MOST_DELTAS && deltas.iter().map(Vec::len).sum::<usize>() < LARGEST_OBJECT as usize {
            let mut reader = BufReader::new(&self.data);
            reader.seek(SeekFrom::Start(offset)).ok()?;
            let mut bytes = reader.by_ref().bytes().map_while(Result::ok);
            let first = bytes.next()?;
            if first & 0x80 != 0 {
                bytes.find(|byte| byte & 0x80 == 0)?;
            }
            offset = match first >> 4 & 7 {
                BY_OFFSET => offset.checked_sub(distance(bytes)?)?,
                BY_ID => self.offset_of(&bytes.take(id.len()).collect::<Vec<_>>())?,
                _ => return deltas.iter().rev().try_fold(inflate(reader)?, |base, delta| apply(&base, delta)),
            };
            deltas.push(inflate(reader)?);
        }
        None
    }

    fn offset_of(&self, id: &[u8]) -> Option<u64> {
        let read = |at: u64, length: usize| {
            let mut bytes = vec![0; length];
            dimout_os::read_exact_at(&self.index, &mut bytes, at).ok().map(|()| bytes)
        };
        let number = |at, length| Some(read(at, length)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)));
        read(0, 8).filter(|head| head == INDEX_HEAD)?;
        let (count, width) = (number(IDS_START - 4, 4)?, id.len() as u64);
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            match read(IDS_START + middle * width, id.len())?.as_slice().cmp(id) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => {
                    // After the ids come their checksums, their offsets, and those too large for 31 bits.
                    let offsets = IDS_START + count * (width + 4);
                    let short = number(offsets + middle * 4, 4)?;
                    return if short >> 31 == 0 {
                        Some(short)
                    } else {
                        number(offsets + count * 4 + (short & 0x7fff_ffff) * 8, 8)
                    };
                }
            }
        }
        None
    }
}

fn distance(bytes: impl Iterator<Item = u8>) -> Option<u64> {
    let mut sum = 0_u64;
    for byte in bytes.take(9) {
        sum |= u64::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(sum);
        }
        sum = (sum + 1) << 7;
    }
    None
}

fn apply(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut made) = (delta.iter().copied(), Vec::new());
    // The lengths of the base and of the result.
    bytes.find(|byte| byte & 0x80 == 0)?;
    bytes.find(|byte| byte & 0x80 == 0)?;
    while let Some(order) = bytes.next().filter(|_| made.len() < LARGEST_OBJECT as usize) {
        if order & 0x80 == 0 {
            made.extend(bytes.by_ref().take(order.into()));
            continue;
        }
        let mut field = |first: u8, count: u8| {
            let mut given = (0..count).filter(|bit| order >> (first + bit) & 1 == 1);
            given.try_fold(0, |sum, bit| Some(sum | usize::from(bytes.next()?) << (8 * bit)))
        };
        let (start, length) = (field(0, 4)?, field(4, 3)?);
        made.extend(base.get(start..)?.get(..if length == 0 { 1 << 16 } else { length })?);
    }
    (made.len() < LARGEST_OBJECT as usize).then_some(made)
}
