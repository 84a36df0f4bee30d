//! How values are written in stored code.
//!
//! Numbers are LEB128, with the sign in the lowest bit. A list is its length and its items, a struct is its fields, and
//! an enum is a tag and its variant's fields.

use std::sync::Arc;

pub(super) trait Stored: Sized {
    fn write(&self, out: &mut Vec<u8>);

    /// Advances `input` past the value.
    fn read(input: &mut &[u8]) -> Option<Self>;
}

/// Implements [`Stored`] for a struct, by its fields in the order given.
macro_rules! stored_struct {
    ($name:ident { $($field:ident),* }) => {
        impl Stored for $name {
            fn write(&self, out: &mut Vec<u8>) {
                let $name { $($field),* } = self;
                $($field.write(out);)*
            }

            fn read(input: &mut &[u8]) -> Option<$name> {
                Some($name { $($field: Stored::read(input)?),* })
            }
        }
    };
}

/// Implements [`Stored`] for an enum, by a tag for each variant that must never change.
macro_rules! stored_enum {
    ($name:ident { $($tag:literal $variant:ident $(($($item:ident),*))? $({$($field:ident),*})?,)* }) => {
        impl Stored for $name {
            fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $($name::$variant $(($($item),*))? $({$($field),*})? => {
                        out.push($tag);
                        $($($item.write(out);)*)?
                        $($($field.write(out);)*)?
                    })*
                }
            }

            fn read(input: &mut &[u8]) -> Option<$name> {
                match input.split_off_first()? {
                    $($tag => {
                        $($(let $item = Stored::read(input)?;)*)?
                        $($(let $field = Stored::read(input)?;)*)?
                        Some($name::$variant $(($($item),*))? $({$($field),*})?)
                    })*
                    _ => None,
                }
            }
        }
    };
}

/// Implements [`Stored`] by conversion to another type, and back.
macro_rules! stored_as {
    ($name:ty => $form:ty, $to:expr, $from:expr) => {
        impl Stored for $name {
            fn write(&self, out: &mut Vec<u8>) {
                let convert: fn(&$name) -> $form = $to;
                convert(self).write(out);
            }

            fn read(input: &mut &[u8]) -> Option<$name> {
                <$form>::read(input).and_then($from)
            }
        }
    };
}

pub(super) use {stored_as, stored_enum, stored_struct};

impl Stored for u64 {
    fn write(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn read(input: &mut &[u8]) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let &byte = input.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

stored_as!(i64 => u64, |&it| (it << 1 ^ it >> 63) as u64, |it| Some((it >> 1) as i64 ^ -((it & 1) as i64)));
stored_as!(i32 => i64, |&it| it.into(), |it| it.try_into().ok());
stored_as!(usize => u64, |&it| it as u64, |it| it.try_into().ok());
stored_as!(u32 => u64, |&it| it.into(), |it| it.try_into().ok());
stored_as!(u16 => u64, |&it| it.into(), |it| it.try_into().ok());
stored_as!(u8 => u64, |&it| it.into(), |it| it.try_into().ok());
stored_as!(bool => u64, |&it| it.into(), |it| (it < 2).then_some(it == 1));

/// Unlike a list of numbers, these are written as they are.
pub(super) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().write(out);
    out.extend_from_slice(bytes);
}

pub(super) fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::read(input)?;
    input.split_off(..length)
}

impl Stored for Box<[u8]> {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Box<[u8]>> {
        read_bytes(input).map(Box::from)
    }
}

impl Stored for String {
    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), out);
    }

    fn read(input: &mut &[u8]) -> Option<String> {
        str::from_utf8(read_bytes(input)?).ok().map(String::from)
    }
}

fn write_list<T: Stored>(items: &[T], out: &mut Vec<u8>) {
    items.len().write(out);
    items.iter().for_each(|item| item.write(out));
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Vec<T>> {
        (0..usize::read(input)?).map(|_| T::read(input)).collect()
    }
}

impl<T: Stored> Stored for Arc<[T]> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self, out);
    }

    fn read(input: &mut &[u8]) -> Option<Arc<[T]>> {
        Vec::read(input).map(Arc::from)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        if let Some(value) = self {
            value.write(out);
        }
    }

    fn read(input: &mut &[u8]) -> Option<Option<T>> {
        if bool::read(input)? { T::read(input).map(Some) } else { Some(None) }
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(input: &mut &[u8]) -> Option<(A, B)> {
        Some((A::read(input)?, B::read(input)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_back_and_a_cut_one_does_not() {
        let numbers = vec![0, 1, -1, 63, 64, -64, -65, i64::MAX, i64::MIN];
        let mut bytes = Vec::new();
        numbers.write(&mut bytes);
        assert_eq!(Vec::read(&mut &bytes[..]), Some(numbers));
        assert!((0..bytes.len()).all(|length| Vec::<i64>::read(&mut &bytes[..length]).is_none()));
    }
}
