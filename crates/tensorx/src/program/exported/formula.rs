//! The Python expressions in which an archive states sizes and the conditions on them.
//!
//! A size is in SymPy's notation, `Mul(Integer(2), Symbol('s0', positive=True))` or `2*s0`. A
//! condition reads the inputs, as in `L['x'].size()[0] % 2 == 0`.

use smallvec::SmallVec;

use super::number::{Binary, Function};
use crate::Scalar;

/// Real ones have a few dozen terms. The limits bound the recursion.
const MAX_TERMS: usize = 500;
const MAX_DEPTH: usize = 60;

#[derive(Clone, Debug)]
pub(super) enum Formula {
    Number(Scalar),
    Variable(usize),
    Apply(Function, Vec<Formula>),
}

/// What a formula can refer to.
pub(super) enum Reference<'a> {
    Symbol(&'a str),
    /// An input by its dotted name: a number, or one dim of a tensor.
    Input(&'a str, Option<usize>),
}

/// From the loosest to the tightest. Where one spelling starts another, the longer comes first.
const LEVELS: [&[(&str, Binary)]; 9] = [
    &[("or ", Binary::Or)],
    &[("and ", Binary::And)],
    &[
        ("==", Binary::Equal),
        ("!=", Binary::Unequal),
        ("<=", Binary::AtMost),
        (">=", Binary::AtLeast),
        ("<", Binary::Less),
        (">", Binary::Greater),
    ],
    &[("|", Binary::Or)],
    &[("^", Binary::Xor)],
    &[("&", Binary::And)],
    &[("<<", Binary::ShiftLeft), (">>", Binary::ShiftRight)],
    &[("+", Binary::Add), ("-", Binary::Subtract)],
    &[
        ("*", Binary::Multiply),
        ("//", Binary::FloorDivide),
        ("/", Binary::Divide),
        ("%", Binary::Modulo),
    ],
];
const COMPARISONS: usize = 2;

type Resolve<'a> = &'a mut dyn FnMut(Reference<'_>) -> Option<usize>;

impl Formula {
    /// Absent if `text` has anything else, or a reference for which `resolve` has no variable.
    pub fn parse(text: &str, resolve: Resolve<'_>) -> Option<Self> {
        let mut parser = Parser {
            rest: text,
            resolve,
            terms: 0,
            depth: 0,
        };
        let formula = parser.expression()?;
        parser.rest.trim().is_empty().then_some(formula)
    }

    /// Absent if a variable is, or if the arithmetic fails.
    pub fn value(&self, variable: &impl Fn(usize) -> Option<i64>) -> Option<Scalar> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Variable(index) => variable(*index).map(Scalar::Int),
            Self::Apply(function, operands) => {
                let values = operands.iter().map(|operand| operand.value(variable));
                function.try_apply(&values.collect::<Option<SmallVec<[_; 4]>>>()?)
            }
        }
    }

    pub fn int(&self, variable: &impl Fn(usize) -> Option<i64>) -> Option<i64> {
        self.value(variable)?.to_i64()
    }

    /// Each variable in it, once.
    pub fn variables(&self) -> Vec<usize> {
        let mut all = match self {
            Self::Number(_) => Vec::new(),
            Self::Variable(index) => vec![*index],
            Self::Apply(_, operands) => operands.iter().flat_map(Self::variables).collect(),
        };
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The variable, the scale and the shift, if it is `scale * variable + shift` and grows.
    pub fn linear(&self) -> Option<(usize, i64, i64)> {
        let is_linear = self.uses_only(&[Binary::Add, Binary::Subtract, Binary::Multiply]);
        let &[variable] = self.variables().as_slice() else {
            return None;
        };
        let at = |value| self.int(&|_| Some(value));
        let (shift, scale) = (at(0)?, at(1)?.checked_sub(at(0)?)?);
        let is_on_line = |x| at(x) == scale.checked_mul(x).and_then(|y| y.checked_add(shift));
        (is_linear && scale > 0 && is_on_line(2) && is_on_line(1009))
            .then_some((variable, scale, shift))
    }

    fn uses_only(&self, allowed: &[Binary]) -> bool {
        let Self::Apply(function, operands) = self else {
            return true;
        };
        let is_allowed = match function {
            Function::Fold(binary) => allowed.contains(binary),
            other => matches!(other, Function::Same | Function::Negate),
        };
        is_allowed && operands.iter().all(|operand| operand.uses_only(allowed))
    }

    /// It in Python's notation, given each variable's name. Absent if it has a rare function.
    pub fn spell(&self, name: &impl Fn(usize) -> String) -> Option<String> {
        let (function, operands) = match self {
            Self::Number(number) => return Some(number.to_f64().to_string()),
            Self::Variable(index) => return Some(name(*index)),
            Self::Apply(function, operands) => (function, operands),
        };
        let spell = |operand: &Self| match operand {
            Self::Apply(Function::Fold(inner), _)
                if !matches!(
                    (function, inner),
                    (Function::Fold(Binary::Add), Binary::Multiply)
                        | (_, Binary::Min | Binary::Max)
                ) =>
            {
                Some(format!("({})", operand.spell(name)?))
            }
            _ => operand.spell(name),
        };
        let parts: Vec<String> = operands.iter().map(spell).collect::<Option<_>>()?;
        Some(match function {
            Function::Same => parts.concat(),
            Function::Negate => format!("-{}", parts.concat()),
            Function::Fold(Binary::Multiply) => parts.join("*"),
            Function::Fold(Binary::Power) => parts.join("**"),
            Function::Fold(Binary::Min) => format!("min({})", parts.join(", ")),
            Function::Fold(Binary::Max) => format!("max({})", parts.join(", ")),
            Function::Fold(binary) => {
                let mut signs = LEVELS[COMPARISONS..].iter().copied().flatten();
                let sign = signs.find(|sign| sign.1 == *binary)?.0;
                parts.join(&format!(" {sign} ")).replace("+ -", "- ")
            }
            _ => return None,
        })
    }
}

struct Parser<'a, 'b> {
    rest: &'a str,
    resolve: Resolve<'b>,
    terms: usize,
    depth: usize,
}

impl<'a> Parser<'a, '_> {
    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start();
        let (taken, rest) = rest.split_at(rest.find(|c| !belongs(c)).unwrap_or(rest.len()));
        self.rest = rest;
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|c| c.is_alphanumeric() || c == '_')
    }

    fn string(&mut self) -> Option<&'a str> {
        let quote = ["'", "\""].into_iter().find(|quote| self.take(quote))?;
        let (text, rest) = self.rest.split_once(quote)?;
        self.rest = rest;
        Some(text)
    }

    fn apply(&mut self, function: Function, operands: Vec<Formula>) -> Option<Formula> {
        self.terms += operands.len().max(1);
        (self.terms <= MAX_TERMS).then_some(Formula::Apply(function, operands))
    }

    fn deeper(&mut self, parse: impl FnOnce(&mut Self) -> Option<Formula>) -> Option<Formula> {
        self.depth += 1;
        let formula = (self.depth <= MAX_DEPTH).then(|| parse(self))?;
        self.depth -= 1;
        formula
    }

    fn expression(&mut self) -> Option<Formula> {
        let value = self.deeper(|parser| parser.binary(0))?;
        if !self.take("if ") {
            return Some(value);
        }
        let test = self.deeper(|parser| parser.binary(0))?;
        self.expect("else ")?;
        let otherwise = self.deeper(Self::expression)?;
        self.apply(Function::Choose, vec![test, value, otherwise])
    }

    /// An expression whose operators are all of level `loosest` or tighter.
    fn binary(&mut self, loosest: usize) -> Option<Formula> {
        let is_negated = ["not ", "not("].map(|not| self.rest.trim_start().starts_with(not));
        let mut left = if is_negated.contains(&true) && self.take("not") {
            let operand = self.deeper(|parser| parser.binary(COMPARISONS))?;
            self.apply(Function::Not, vec![operand])?
        } else {
            self.unary()?
        };
        loop {
            let rest = self.rest.trim_start();
            let levels = LEVELS.iter().enumerate();
            let signs = levels.flat_map(|(level, signs)| signs.iter().map(move |s| (level, s)));
            let signs = signs.filter(|(_, sign)| rest.starts_with(sign.0));
            let next = signs.max_by_key(|(_, sign)| sign.0.len());
            let Some((level, &(sign, binary))) = next.filter(|next| next.0 >= loosest) else {
                return Some(left);
            };
            self.take(sign);
            let right = self.binary(level + 1)?;
            left = self.apply(Function::Fold(binary), vec![left, right])?;
        }
    }

    fn unary(&mut self) -> Option<Formula> {
        if self.take("-") {
            let operand = self.deeper(Self::unary)?;
            return self.apply(Function::Negate, vec![operand]);
        }
        let base = self.atom()?;
        if !self.take("**") {
            return Some(base);
        }
        let exponent = self.deeper(Self::unary)?;
        self.apply(Function::Fold(Binary::Power), vec![base, exponent])
    }

    fn atom(&mut self) -> Option<Formula> {
        if self.take("(") {
            return self.expression().filter(|_| self.take(")"));
        }
        if self.take("L[") {
            return self.input();
        }
        let word = self.take_while(|c| c.is_alphanumeric() || c == '_' || c == '.');
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            return self.number(word);
        }
        if !self.take("(") {
            return Some(match word {
                "True" | "true" => Formula::Number(true.into()),
                "False" | "false" => Formula::Number(false.into()),
                "inf" | "math.inf" => Formula::Number(f64::INFINITY.into()),
                _ => Formula::Variable((self.resolve)(Reference::Symbol(word))?),
            });
        }
        if matches!(word, "Symbol" | "Float") {
            let text = self.string()?;
            // What follows is SymPy's assumptions, or the precision.
            self.rest = self.rest.split_once(')')?.1;
            return Some(match word {
                "Symbol" => Formula::Variable((self.resolve)(Reference::Symbol(text))?),
                _ => Formula::Number(Scalar::Float(text.parse().ok()?)),
            });
        }
        let mut operands = vec![self.expression()?];
        while self.take(",") && operands.len() < MAX_TERMS {
            operands.push(self.expression()?);
        }
        self.expect(")")?;
        self.apply(Function::named(word)?, operands)
    }

    /// `start` is all of it but the digits of a signed exponent.
    fn number(&mut self, start: &str) -> Option<Formula> {
        let mut text = start.to_owned();
        if start.ends_with('e') {
            text += ["+", "-"].into_iter().find(|sign| self.take(sign))?;
            text += self.word();
        }
        let int = text.parse().map(Scalar::Int);
        let number = int.or_else(|_| text.parse().map(Scalar::Float));
        number.ok().map(Formula::Number)
    }

    /// What follows `L[`: keys, positions and attributes, then perhaps a dim.
    fn input(&mut self) -> Option<Formula> {
        let mut path = vec![self.string()?];
        self.expect("]")?;
        let dim = loop {
            if self.take(".size()[") {
                break Some(self.word().parse().ok().filter(|_| self.take("]"))?);
            } else if self.take("[") {
                let key = self.string();
                path.push(key.unwrap_or_else(|| self.take_while(|c| c != ']')));
                self.expect("]")?;
            } else if self.take(".") {
                path.push(self.word());
            } else {
                break None;
            }
        };
        (self.resolve)(Reference::Input(&path.join("."), dim)).map(Formula::Variable)
    }
}

#[cfg(test)]
mod tests {
    use super::{Formula, Reference};
    use crate::Scalar::{self, Bool, Float, Int};

    fn parse(text: &str) -> Option<Formula> {
        Formula::parse(text, &mut |reference| match reference {
            Reference::Symbol("s0") | Reference::Input("x.a.1", Some(2)) => Some(0),
            _ => None,
        })
    }

    fn value(text: &str) -> Option<Scalar> {
        parse(text)?.value(&|_| Some(7))
    }

    #[test]
    fn computes_as_python_does() {
        for (text, expected) in [
            ("(-s0) // 2 * 10 + (-s0) % 3", Int(-38)),
            ("s0 % -3 - 2**3**2 + -2**2", Int(-518)),
            ("s0 / 2 + 1e-01 * 5", Float(4.0)),
            ("-7.5 // 2 + 7.5 % -2", Float(-4.5)),
            ("round(2.5) + math.ceil(-0.5) + math.trunc(-1.9)", Int(1)),
            ("1 << s0 >> 2 | 1", Int(33)),
            ("1 if not s0 < 7 and (s0 != 7 or True) else 2", Int(1)),
            ("not(s0 == 7)", Bool(false)),
            (
                "L['x']['a'][1].size()[2] <= torch.sym_max(5, 2)",
                Bool(false),
            ),
            (
                "FloorDiv(Add(Symbol('s0', positive=True), Integer(-1)), Integer(2))",
                Int(3),
            ),
        ] {
            assert_eq!(value(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn gives_nothing_for_what_it_does_not_know() {
        let (deep, long) = ("(-".repeat(100_000), "1+".repeat(100_000) + "1");
        for text in ["s1", "(s0", "", "s0 // 0", "2**64", "f(1)", &deep, &long] {
            assert_eq!(value(text), None);
        }
    }

    #[test]
    fn knows_a_line_and_spells_it() {
        let line = parse("Add(Mul(Integer(2), Symbol('s0')), Integer(-1))").unwrap();
        assert_eq!(line.linear(), Some((0, 2, -1)));
        assert_eq!(line.spell(&|_| "n".into()).unwrap(), "2*n - 1");
        assert_eq!(parse("s0*s0").unwrap().linear(), None);
    }
}
