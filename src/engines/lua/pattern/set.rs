//! Sets of bytes: `.`, `%a` and `[a-z]`, as in the C locale.

#[derive(Clone, Copy)]
pub(super) struct Set([u64; 4]);

impl Set {
    pub const ALL: Self = Self([u64::MAX; 4]);
    pub const NONE: Self = Self([0; 4]);

    pub fn of(byte: u8) -> Self {
        let mut set = Self::NONE;
        set.0[usize::from(byte / 64)] = 1 << (byte % 64);
        set
    }

    /// What follows a `%`: a class's letter, its capital for the complement, or any other byte.
    pub fn escaped(byte: u8) -> Self {
        let class = match byte.to_ascii_lowercase() {
            b'a' => const { Self::spanning(b"AZaz") },
            b'c' => const { Self::spanning(b"\0\x1f\x7f\x7f") },
            b'd' => const { Self::spanning(b"09") },
            b'g' => const { Self::spanning(b"!~") },
            b'l' => const { Self::spanning(b"az") },
            b'p' => const { Self::spanning(b"!/:@[`{~") },
            b's' => const { Self::spanning(b"\t\r  ") },
            b'u' => const { Self::spanning(b"AZ") },
            b'w' => const { Self::spanning(b"09AZaz") },
            b'x' => const { Self::spanning(b"09AFaf") },
            b'z' => const { Self::spanning(b"\0\0") },
            _ => return Self::of(byte),
        };
        class.inverted_if(byte.is_ascii_uppercase())
    }

    /// Reads a set from just after its `[`, and gives what follows its `]`.
    pub fn bracketed(text: &[u8]) -> Option<(Self, &[u8])> {
        let complement = text.first() == Some(&b'^');
        let text = &text[usize::from(complement)..];
        // The first member may be a `]`.
        let mut end = 0;
        while end == 0 || *text.get(end)? != b']' {
            end += if *text.get(end)? == b'%' { 2 } else { 1 };
        }

        let (mut set, mut members) = (Self::NONE, &text[..end]);
        loop {
            let (member, rest) = match members {
                [] => return Some((set.inverted_if(complement), &text[end + 1..])),
                // A range has taken the first half of a `%%`, so this escapes the bracket.
                [b'%'] => (Self::of(b']'), &[][..]),
                [b'%', byte, rest @ ..] => (Self::escaped(*byte), rest),
                [low, b'-', high, rest @ ..] => (Self::spanning(&[*low, *high]), rest),
                [byte, rest @ ..] => (Self::of(*byte), rest),
            };
            set = Self(std::array::from_fn(|word| set.0[word] | member.0[word]));
            members = rest;
        }
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        (self.0.iter().zip(other.0)).any(|(own, other)| own & other != 0)
    }

    /// From pairs of a first and a last byte.
    const fn spanning(mut bounds: &[u8]) -> Self {
        let mut set = Self::NONE;
        while let [low, high, rest @ ..] = bounds {
            let mut byte = *low as usize;
            while byte <= *high as usize {
                set.0[byte / 64] |= 1 << (byte % 64);
                byte += 1;
            }
            bounds = rest;
        }
        set
    }

    fn inverted_if(self, invert: bool) -> Self {
        if invert {
            Self(self.0.map(|word| !word))
        } else {
            self
        }
    }
}
