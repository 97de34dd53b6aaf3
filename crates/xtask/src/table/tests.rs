use super::*;

fn table(text: &str) -> Result<Table> {
    Table::of(&[("operators/g.table".into(), text.into())])
}

fn operators(entry: &Entry) -> Vec<String> {
    let Body::Calls { calls, .. } = &entry.body else {
        panic!("not a call")
    };
    calls.iter().map(Call::operator).collect()
}

#[test]
fn an_entry_keeps_its_roles_and_defaults() {
    let text = "# G\n| Doc.\nf(mut self, d: dim = -1, k: ints = [1, 2]) -> (a: tensor, b: indices) = g.h([self, d], _, k)";
    let entry = &table(text).unwrap().entries[0];
    assert!(entry.is_method() && entry.params[0].written);
    assert_eq!(entry.params[1].ty, Type::Dim);
    assert_eq!(entry.params[2].default, Some(Literal::List(vec![1, 2])));
    assert_eq!(entry.results[1].ty, Type::Indices);
    assert_eq!(operators(entry), ["aten::g.h"]);
}

#[test]
fn one_entry_gives_every_form_of_an_operand() {
    let text = "| Doc.\nf(self, other: operand) -> tensor = .T/S/L ; in_place, reflected";
    let table = table(text).unwrap();
    let found: Vec<_> = (table.entries.iter())
        .map(|entry| format!("{} {}", entry.name, operators(entry)[0]))
        .collect();
    let expected = [
        "f aten::f.T",
        "f_scalar aten::f.S",
        "f_ aten::f_.T",
        "f_scalar_ aten::f_.S",
        "scalar_f aten::f.L",
    ];
    assert_eq!(found, expected);
    let forms = |name| {
        let offer = table.offers.iter().find(|offer| offer.name == name);
        Vec::from_iter(offer.unwrap().forms.iter().map(|form| form.name.as_str()))
    };
    assert_eq!(forms("f"), ["f", "f_scalar", "scalar_f"]);
    assert_eq!(forms("f_"), ["f_", "f_scalar_"]);
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (entry, cause) in [
        ("f(x: tenser) = rust", "there is no type `tenser`"),
        ("f(x: int = 0.5)", "`0.5` cannot be the default of `x: int`"),
        ("f(x: e = c)", "`c` cannot be the default of `x: e`"),
        ("f(x: int, y: int) = g(x)", "the body would ignore `y`"),
        ("f(x: int) = g(x, z)", "there is no parameter `z`"),
        ("f(self) ; pointwize", "there is no tag `pointwize`"),
        ("f(self) -> (a: tensor if b)", "there is no flag `b`"),
    ] {
        let text = format!("| Doc.\n{entry}\n| Doc.\nenum e(a, b)");
        let error = table(&text).err().expect(entry);
        let expected = format!("operators/g.table, line 2: {cause}");
        assert_eq!(format!("{error:#}"), expected);
    }
}

#[test]
fn a_full_form_is_offered_only_under_the_name_of_an_entry() {
    let text = "| Doc.\nf(self)\n| Doc.\nf_full(self, x: int)\n| Doc.\nnew_full(self)";
    let offers = table(text).unwrap().offers;
    let found = offers
        .iter()
        .map(|offer| (offer.name.as_str(), offer.forms.len()));
    assert_eq!(
        Vec::from_iter(found),
        [("f", 2), ("f_full", 1), ("new_full", 1)]
    );
}
