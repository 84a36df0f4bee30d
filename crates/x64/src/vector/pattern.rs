//! A shuffle mask, byte by byte, whatever the shuffle's lanes were.

use smallvec::SmallVec;

const MAX_BYTES: usize = 64;

/// Where one byte of the result comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Pick {
    Any,
    Zero,
    /// An input, 0 or 1, and a byte of it.
    From(u8, u8),
}

impl Pick {
    pub fn from(input: usize, byte: usize) -> Pick {
        Pick::From(input as u8, byte as u8)
    }

    pub fn input(self) -> Option<usize> {
        if let Pick::From(input, _) = self { Some(input.into()) } else { None }
    }

    pub fn byte(self) -> Option<usize> {
        if let Pick::From(_, byte) = self { Some(byte.into()) } else { None }
    }
}

/// One pick for each of 16, 32 or 64 bytes. A *row* is 16 aligned bytes, Intel's "128-bit lane": most instructions stay
/// within theirs.
#[derive(Clone, PartialEq, Eq, Debug)]
pub(super) struct ShuffleMask(pub SmallVec<[Pick; MAX_BYTES]>);

impl ShuffleMask {
    #[inline]
    pub fn new(size: usize, mut pick: impl FnMut(usize) -> Pick) -> ShuffleMask {
        let mut picks = [Pick::Any; MAX_BYTES];
        for (at, slot) in picks[..size].iter_mut().enumerate() {
            *slot = pick(at);
        }
        ShuffleMask(SmallVec::from_buf_and_len(picks, size))
    }

    /// `pick` speaks of whole lanes of `lane` bytes.
    pub fn of_lanes(size: usize, lane: usize, pick: impl Fn(usize) -> Pick) -> ShuffleMask {
        ShuffleMask::new(size, |at| match pick(at / lane) {
            Pick::From(input, index) => Pick::from(input.into(), usize::from(index) * lane + at % lane),
            other => other,
        })
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Each byte that is taken from an input: its place in the result, the input, and its place there.
    pub fn moves(&self) -> impl Iterator<Item = (usize, usize, usize)> + '_ {
        self.0.iter().enumerate().filter_map(|(at, pick)| Some((at, pick.input()?, pick.byte()?)))
    }

    /// Replaces each byte that is taken from an input. `change` gets what [`ShuffleMask::moves`] gives.
    pub fn map(&self, mut change: impl FnMut(usize, usize, usize) -> Pick) -> ShuffleMask {
        ShuffleMask::new(self.size(), |at| match self.0[at] {
            Pick::From(input, byte) => change(at, input.into(), byte.into()),
            other => other,
        })
    }

    /// The part that one input supplies, as the first input.
    pub fn only(&self, wanted: usize) -> ShuffleMask {
        self.without_zeros().map(|_, input, byte| if input == wanted { Pick::from(0, byte) } else { Pick::Any })
    }

    pub fn without_zeros(&self) -> ShuffleMask {
        ShuffleMask::new(self.size(), |at| if self.0[at] == Pick::Zero { Pick::Any } else { self.0[at] })
    }

    pub fn halves(&self) -> [ShuffleMask; 2] {
        let (low, high) = self.0.split_at(self.size() / 2);
        [ShuffleMask(low.into()), ShuffleMask(high.into())]
    }

    pub fn padded(&self, size: usize) -> ShuffleMask {
        ShuffleMask::new(size, |at| self.0.get(at).copied().unwrap_or(Pick::Any))
    }

    pub fn uses(&self, wanted: usize) -> bool {
        self.moves().any(|(_, input, _)| input == wanted)
    }

    pub fn has_zeros(&self) -> bool {
        self.0.contains(&Pick::Zero)
    }

    pub fn is_in_place(&self) -> bool {
        self.moves().all(|(at, _, byte)| at == byte)
    }

    pub fn stays_in_rows(&self) -> bool {
        self.moves().all(|(at, _, byte)| at / 16 == byte / 16)
    }

    /// The length of the registers that it reads.
    pub fn reach(&self) -> usize {
        self.moves().map(|(_, _, byte)| byte + 1).max().unwrap_or(0).next_power_of_two().max(16)
    }

    /// The same in terms of lanes of `lane` bytes, if it moves only whole ones.
    pub fn in_lanes(&self, lane: usize) -> Option<SmallVec<[Pick; MAX_BYTES]>> {
        self.0.chunks(lane).map(|bytes| whole_lane(bytes, lane)).collect()
    }

    /// The size of the largest lanes, up to 8 bytes, that it moves whole.
    pub fn grain(&self) -> usize {
        let moves_whole = |&lane: &usize| self.0.chunks(lane).all(|bytes| whole_lane(bytes, lane).is_some());
        [8, 4, 2].into_iter().find(moves_whole).unwrap_or(1)
    }

    /// A guess at the immediate that has two bits for each of four lanes of `lane` bytes. They start at `start` in each
    /// group of `group` bytes.
    pub fn selectors(&self, lane: usize, start: usize, group: usize) -> u8 {
        let within = self.moves().filter(|&(at, ..)| (start..start + 4 * lane).contains(&(at % group)));
        within.fold(0b11_10_01_00, |immediate, (at, _, byte)| {
            let shift = at / lane % 4 * 2;
            immediate & !(3 << shift) | (byte / lane % 4) << shift
        }) as u8
    }
}

/// The lane of `lane` bytes that these picks take, if they take one whole.
fn whole_lane(bytes: &[Pick], lane: usize) -> Option<Pick> {
    let shift = lane.trailing_zeros();
    let mut whole = Pick::Any;
    for (offset, &pick) in bytes.iter().enumerate() {
        let own = match pick {
            Pick::Any => continue,
            Pick::Zero => Pick::Zero,
            Pick::From(_, byte) if usize::from(byte) & (lane - 1) != offset => return None,
            Pick::From(input, byte) => Pick::From(input, byte >> shift),
        };
        if whole != Pick::Any && whole != own {
            return None;
        }
        whole = own;
    }
    Some(whole)
}
