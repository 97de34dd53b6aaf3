//! Reads a pickle as plain data.
//!
//! Python imports and calls what a pickle names. Here an import and a call are only recorded, as
//! objects like any other, so nothing in a file can run.

use std::collections::HashMap;

use crate::Result;
use crate::container::corrupt;
use crate::error::fail;

/// A byte of a pickle can cost tens of bytes of memory. So this bounds the objects, and also the
/// further references to them.
const MAX_OBJECTS: usize = 10_000_000;

/// An object's place in its pickle. Objects refer to each other this way, so sharing and cycles
/// cost nothing, and no depth of nesting recurses.
pub(super) type Id = u32;

#[derive(Debug)]
pub(super) enum Object<'a> {
    None,
    Bool(bool),
    Int(i64),
    Text(&'a str),
    /// A value that says nothing about tensors, such as a float or a string of bytes.
    Other,
    /// A tuple, list or set.
    Sequence(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// A module and a name in it.
    Global(&'a str, &'a str),
    Call(Box<Call>),
    /// A reference to data outside the pickle.
    Persistent(Id),
}

/// The result of calling a function or class, and what was then put in it.
#[derive(Debug, Default)]
pub(super) struct Call {
    pub callee: Id,
    pub arguments: Id,
    pub state: Option<Id>,
    pub items: Vec<Id>,
    /// Keys and values in turn.
    pub entries: Vec<Id>,
}

pub(super) struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: Id,
}

impl<'a> Pickle<'a> {
    /// Reads the pickle that `input` starts with, and moves `input` past it.
    pub fn read(input: &mut &'a [u8]) -> Result<Self> {
        let mut machine = Machine {
            input,
            objects: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
            repeats: 0,
        };
        loop {
            let Some([code]) = machine.fixed() else {
                return Err(corrupt("its pickle ends early"));
            };
            if code == b'.'
                && let Some(root) = machine.stack.pop()
            {
                *input = machine.input;
                let objects = machine.objects;
                return Ok(Self { objects, root });
            }
            if machine.step(code).is_none() {
                return Err(corrupt(format_args!(
                    "its pickle fails at an instruction {code:#04x}"
                )));
            }
            let counts = [machine.objects.len(), machine.memo.len(), machine.repeats];
            if counts.iter().any(|count| *count > MAX_OBJECTS) {
                fail!(
                    Format,
                    "its pickle has more objects, or references to them, than the limit of {MAX_OBJECTS}"
                );
            }
        }
    }

    pub fn get(&self, id: Id) -> &Object<'a> {
        &self.objects[id as usize]
    }

    pub fn int(&self, id: Id) -> Option<i64> {
        match self.get(id) {
            Object::Int(int) => Some(*int),
            _ => None,
        }
    }

    pub fn text(&self, id: Id) -> Option<&'a str> {
        match self.get(id) {
            Object::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn sequence(&self, id: Id) -> Option<&[Id]> {
        match self.get(id) {
            Object::Sequence(items) => Some(items),
            _ => None,
        }
    }

    pub fn global(&self, id: Id) -> Option<(&'a str, &'a str)> {
        match self.get(id) {
            Object::Global(module, name) => Some((module, name)),
            _ => None,
        }
    }

    /// The value under `key`, if `id` is a dict that has it.
    pub fn entry(&self, id: Id, key: &str) -> Option<Id> {
        let Object::Dict(entries) = self.get(id) else {
            return None;
        };
        let mut pairs = entries.chunks_exact(2);
        Some(pairs.find(|pair| self.text(pair[0]) == Some(key))?[1])
    }

    /// The objects that `id` refers to.
    pub fn parts(&self, id: Id) -> Vec<Id> {
        match self.get(id) {
            Object::Sequence(parts) | Object::Dict(parts) => parts.clone(),
            Object::Persistent(part) => vec![*part],
            Object::Call(call) => {
                let made_of = [call.callee, call.arguments].into_iter().chain(call.state);
                let contents = call.items.iter().chain(&call.entries).copied();
                made_of.chain(contents).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The pickle's stack machine. Each method returns `None` if the pickle is malformed at that point.
struct Machine<'a> {
    input: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
    /// How often an object that was already made has been pushed again.
    repeats: usize,
}

impl<'a> Machine<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        self.input.split_off(..usize::try_from(count).ok()?)
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    fn unsigned(&mut self, width: u64) -> Option<u64> {
        let bytes = self.take(width)?.iter().rev();
        Some(bytes.fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }

    /// Bytes whose count comes first, in `width` bytes.
    fn counted(&mut self, width: u64) -> Option<&'a [u8]> {
        let count = self.unsigned(width)?;
        self.take(count)
    }

    fn line(&mut self) -> Option<&'a str> {
        let end = self.input.iter().position(|byte| *byte == b'\n')?;
        str::from_utf8(&self.take(end as u64 + 1)?[..end]).ok()
    }

    fn marked(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.last(self.stack.len().checked_sub(mark)?)
    }

    fn last(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn top(&mut self) -> Option<&mut Object<'a>> {
        self.objects.get_mut(*self.stack.last()? as usize)
    }

    fn pop_text(&mut self) -> Option<&'a str> {
        match self.objects[self.stack.pop()? as usize] {
            Object::Text(text) => Some(text),
            _ => None,
        }
    }

    fn append(&mut self, new: Vec<Id>) -> Option<()> {
        match self.top()? {
            Object::Sequence(items) => items.extend(new),
            Object::Call(call) => call.items.extend(new),
            _ => return None,
        }
        Some(())
    }

    fn insert(&mut self, new: Vec<Id>) -> Option<()> {
        match self.top().filter(|_| new.len().is_multiple_of(2))? {
            Object::Dict(entries) => entries.extend(new),
            Object::Call(call) => call.entries.extend(new),
            _ => return None,
        }
        Some(())
    }

    fn remember(&mut self, key: u64) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn recall(&mut self, key: u64) -> Option<()> {
        self.memo.get(&key).copied().map(|id| self.repeat(id))
    }

    fn repeat(&mut self, id: Id) {
        self.stack.push(id);
        self.repeats += 1;
    }

    /// Carries out an instruction of protocols 2 to 5, which are named as in Python's `pickletools`.
    fn step(&mut self, code: u8) -> Option<()> {
        match code {
            // PROTO, FRAME
            0x80 => self.take(1).map(drop),
            0x95 => self.take(8).map(drop),
            // MARK, POP, POP_MARK, DUP
            b'(' => {
                self.marks.push(self.stack.len());
                (self.marks.len() <= MAX_OBJECTS).then_some(())
            }
            b'0' => self.stack.pop().map(drop),
            b'1' => self.marked().map(drop),
            b'2' => self.stack.last().copied().map(|id| self.repeat(id)),
            // BINPUT, LONG_BINPUT, MEMOIZE, BINGET, LONG_BINGET
            b'q' => self.unsigned(1).and_then(|key| self.remember(key)),
            b'r' => self.unsigned(4).and_then(|key| self.remember(key)),
            0x94 => self.remember(self.memo.len() as u64),
            b'h' => self.unsigned(1).and_then(|key| self.recall(key)),
            b'j' => self.unsigned(4).and_then(|key| self.recall(key)),
            // APPEND, APPENDS, ADDITEMS, SETITEM, SETITEMS
            b'a' => self.last(1).and_then(|items| self.append(items)),
            b'e' | 0x90 => self.marked().and_then(|items| self.append(items)),
            b's' => self.last(2).and_then(|entries| self.insert(entries)),
            b'u' => self.marked().and_then(|entries| self.insert(entries)),
            // BUILD
            b'b' => {
                let state = self.stack.pop();
                match self.top()? {
                    Object::Call(call) => call.state = state,
                    _ => return None,
                }
                Some(())
            }
            _ => {
                let object = self.make(code)?;
                self.stack.push(self.objects.len() as Id);
                self.objects.push(object);
                Some(())
            }
        }
    }

    /// Carries out an instruction that makes an object.
    fn make(&mut self, code: u8) -> Option<Object<'a>> {
        let text = |bytes| str::from_utf8(bytes).map_or(Object::Other, Object::Text);
        Some(match code {
            // NONE, NEWTRUE, NEWFALSE
            b'N' => Object::None,
            0x88 | 0x89 => Object::Bool(code == 0x88),
            // BININT1, BININT2, BININT, LONG1, LONG4, INT, BINFLOAT
            b'K' => Object::Int(self.unsigned(1)? as i64),
            b'M' => Object::Int(self.unsigned(2)? as i64),
            b'J' => long(self.take(4)?),
            0x8a => long(self.counted(1)?),
            0x8b => long(self.counted(4)?),
            b'I' => Object::Int(self.line()?.parse().ok()?),
            b'G' => self.take(8).map(|_| Object::Other)?,
            // SHORT_BINUNICODE, BINUNICODE, BINUNICODE8, and Python 2's SHORT_BINSTRING, BINSTRING
            0x8c | b'U' => text(self.counted(1)?),
            b'X' | b'T' => text(self.counted(4)?),
            0x8d => text(self.counted(8)?),
            // SHORT_BINBYTES, BINBYTES, BINBYTES8, BYTEARRAY8
            b'C' => self.counted(1).map(|_| Object::Other)?,
            b'B' => self.counted(4).map(|_| Object::Other)?,
            0x8e | 0x96 => self.counted(8).map(|_| Object::Other)?,
            // EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET, TUPLE1 to TUPLE3, TUPLE, LIST, FROZENSET
            b')' | b']' | 0x8f => Object::Sequence(Vec::new()),
            0x85..=0x87 => Object::Sequence(self.last(usize::from(code - 0x84))?),
            b't' | b'l' | 0x91 => Object::Sequence(self.marked()?),
            // EMPTY_DICT, DICT
            b'}' => Object::Dict(Vec::new()),
            b'd' => Object::Dict(self.marked().filter(|ids| ids.len().is_multiple_of(2))?),
            // GLOBAL, STACK_GLOBAL
            b'c' => Object::Global(self.line()?, self.line()?),
            0x93 => {
                let name = self.pop_text()?;
                Object::Global(self.pop_text()?, name)
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 | 0x92 => {
                let parts = self.last(if code == 0x92 { 3 } else { 2 })?;
                Object::Call(Box::new(Call {
                    callee: parts[0],
                    arguments: parts[1],
                    state: parts.get(2).copied(),
                    ..Call::default()
                }))
            }
            // BINPERSID
            b'Q' => Object::Persistent(self.stack.pop()?),
            _ => return None,
        })
    }
}

/// A little-endian integer in two's complement.
fn long(bytes: &[u8]) -> Object<'static> {
    if bytes.len() > 8 {
        return Object::Other;
    }
    let is_negative = bytes.last().is_some_and(|byte| *byte >= 0x80);
    let mut all = [if is_negative { 0xff } else { 0 }; 8];
    all[..bytes.len()].copy_from_slice(bytes);
    Object::Int(i64::from_le_bytes(all))
}
