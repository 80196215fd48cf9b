use serde_json::{Value, json};

use super::*;
use crate::config::{Config, Decision, Mistakes, Question, rules::Hint};

/// Four lines, so what a test appends starts at line 5.
const BASE: &str = r#"public_url = "http://loggia.localhost:8080"
signin.demo.personas.chen = { name = "Chen", roles = ["employee", "manager"] }
apps.shop = { upstream = "http://a", roles = ["employee", "manager"], tools = "server" }
apps.mail = { upstream = "http://b", roles = ["employee"], tools = "page" }
"#;

fn parse(extra: &str) -> Result<Config, Mistakes> {
    Config::parse("c.toml", &format!("{BASE}{extra}"))
}

/// Rules for the shop's tools, each given as its name and its other keys.
pub(super) fn config(rules: &[(&str, &str)]) -> Config {
    let rule =
        |(name, keys): &(&str, &str)| format!("{{ name = '{name}', tools = ['shop_*'], {keys} }}");
    parse(&format!("rules = [{}]", rules.iter().map(rule).collect::<Vec<_>>().join(","))).unwrap()
}

pub(super) fn buy(args: Value) -> Question {
    Question {
        sub: "chen".into(),
        email: "chen@example.com".into(),
        roles: vec!["employee".into()],
        tool: "shop_buy".into(),
        args: serde_json::from_value(args).unwrap(),
        ..Question::default()
    }
}

pub(super) fn verdict<'p>(config: &'p Config, question: &Question) -> Verdict<'p> {
    let args = json!(question.args);
    let candidates = Box::leak(Box::new(Policy::new(config))).candidates(
        question.subject(),
        &args,
        question.caller,
    );
    candidates.verdict(&question.after_untrusted)
}

fn confirm_when(condition: &str, question: &Question) -> Explanation {
    question.explain(&config(&[("r", &format!("effect = 'confirm', when = {condition:?}"))]))
}

#[test]
fn conditions_read_the_call() {
    let args = json!({ "whole": 1000, "point": 1000.0, "half": 1000.5, "to": "A@X.example",
                       "items": [{ "n": 1 }, { "n": 2.5 }], "none": null });
    for (condition, holds) in [
        ("args.whole > 1000", false),
        ("args.point > 1000", false),
        ("args.half > 1000", true),
        ("args.whole < 1000.5 && args.whole >= 1000.0", true),
        ("args.whole == 1000.0 && args.point == 1000 && args.point in [1000]", true),
        (
            "args.half * 2 == 2001 && args.whole * 1.5 == 1500 && args.half - args.whole == 0.5",
            true,
        ),
        ("args.whole / 16 == 62.5 && args.point / 16 == 62.5", true),
        ("(args.point + 1) % 2 == 1", true),
        ("args.items[size(args.items) - 1].n == 2.5", true),
        ("args.items.exists(item, item.n * 2 > 4)", true),
        ("args.items.exists_one(user, user.n > 1)", true),
        ("args.items.map(item, item.n + 1) == [2, 3.5]", true),
        ("args.to.lowerAscii().endsWith('@x' + '.example')", true),
        ("args.to.matches('^[A-Z]@') && !matches(args.to, '^x')", true),
        ("has(args.absent) && args.absent > 1", false),
        ("args.?absent.orValue(0) > 1", false),
        ("args.none == null && type(args.to) == string", true),
        ("user.sub == 'chen' && user.email != user.name && 'employee' in user.roles", true),
        ("tool.name == 'shop_buy' && tool.app == 'shop' && !tool.read_only", true),
        ("tool.consequential || tool.untrusted_content", false),
    ] {
        let found = confirm_when(condition, &buy(args.clone()));
        let expected = if holds { Decision::Confirm } else { Decision::Allow };
        assert_eq!(found.decision, expected, "{condition}: {found}");
    }
}

#[test]
fn a_condition_without_an_answer_refuses_and_quotes_no_argument() {
    let args = json!({ "text": "hunter2", "zero": 0, "many": vec![1; 400] });
    for condition in [
        "args.absent > 1",
        "args.text > 1",
        "args.text",
        "int(args.text) > 1",
        "args.text * 2 > 1",
        "args.zero / args.zero > 1",
        "double('NaN') > 1",
        "args.zero.matches('a')",
        "args.many.exists(a, args.many.exists(b, a != b))",
    ] {
        let found = confirm_when(condition, &buy(args.clone()));
        assert_eq!(found.code.as_deref(), Some("denied_by_policy"), "{condition}");
        assert!(found.reason.contains("cannot be evaluated") && !found.reason.contains("hunter2"));
    }
}

#[test]
fn the_work_of_a_condition_is_bounded_and_one_pass_over_large_arguments_fits() {
    let ids = Vec::from_iter(0..40_000);
    let by_id = Value::from_iter(ids.iter().map(|id| (id.to_string(), true)));
    let question = buy(json!({ "ids": ids, "by_id": by_id, "nested": [ids], "short": "a",
                               "text": "a".repeat(300_000) }));
    for condition in [
        "!args.ids.all(i, i in args.ids)",
        "args.ids.all(i, i in args.ids) || true",
        "args.ids.all(i, args.ids == args.ids)",
        "args.ids.all(i, size(args.ids + [i]) > 0)",
        "args.ids.all(i, args.nested.all(row, true))",
        "args.ids.all(i, args.?nested[0][0].hasValue())",
        "args.ids.all(i, !args.text.contains('b'))",
        "args.ids.all(i, size(args.text) > 0)",
        "args.ids.all(i, 'a'.matches(args.short))",
        "size(args.ids.map(i, args.text)) > 0",
        "size(args.text.replace('a', args.text)) > 0",
        "size(args.text.split('').join(args.text)) > 0",
        "args.text.indexOf(args.text + 'b') > 0",
    ] {
        let found = confirm_when(condition, &question);
        assert!(found.reason.contains("too much work"), "{condition}: {found}");
    }
    for condition in [
        "args.ids.all(i, i >= 0 && i < size(args.ids)) && 39999 in args.ids",
        "args.ids.all(i, string(i) in args.by_id && args.ids[i] == i)",
        "size(args.ids.filter(i, i in [1, 2, 3]).map(i, i * 2)) == 3",
        "args.text.replace('a', args.short).upperAscii().matches('^A+$')",
    ] {
        let found = confirm_when(condition, &question);
        assert_eq!(found.decision, Decision::Confirm, "{condition}: {found}");
    }
}

#[test]
fn a_patterns_classes_are_ascii_whether_it_is_written_or_computed() {
    for (pattern, text, matches) in [
        (r"^\d+$", "123", true),
        (r"^\d+$", "١٢٣", false),
        (r"^[\d.]+$", "١.٢", false),
        (r"^\D[^\d]$", "١٢", true),
        (r"^\w+$", "Köln", false),
        (r"^\W\S$", "ö\u{a0}", true),
        (r"\s", "\u{2003}", false),
        (r"\bln\b", "Köln", true),
        (r"\Bln", "Köln", false),
        (r"^\\d.\pL$", r"\döö", true),
    ] {
        let question = buy(json!({ "text": text, "pattern": pattern }));
        for pattern in [&format!("r'{pattern}'"), "args.pattern"] {
            let found = confirm_when(&format!("args.text.matches({pattern})"), &question);
            let expected = if matches { Decision::Confirm } else { Decision::Allow };
            assert_eq!(found.decision, expected, "{pattern} on {text}: {found}");
        }
    }
}

#[test]
fn the_deepest_conditions_that_load_fit_a_threads_stack() {
    for (open, close) in [
        ("", " + 1"),
        ("(", ")"),
        ("int(", ")"),
        ("double(1 + ", ")"),
        ("[", "][0]"),
        ("[1, 1][", "]"),
        ("[", "].map(x, x)[0]"),
    ] {
        let deepest = (1..100).map_while(|depth| {
            let when = format!("{}args.n{} > 0", open.repeat(depth), close.repeat(depth));
            parse(&format!(
                "rules = [{{ name = 'r', tools = ['*'], effect = 'confirm', when = '{when}' }}]"
            ))
            .inspect_err(|mistakes| assert!(mistakes.to_string().contains("nests deeper")))
            .ok()
        });
        let found = buy(json!({ "n": 1 })).explain(&deepest.last().unwrap());
        assert_eq!(found.decision, Decision::Confirm, "{open}…{close}: {found}");
    }
}

#[test]
fn deny_beats_confirm_in_any_order() {
    let mut rules = [
        ("a", "effect = 'confirm', reason = 'One.'"),
        ("b", "effect = 'confirm', reason = 'Two.', when = 'args.n > 1'"),
        ("c", "effect = 'deny', when = 'args.n > 2'"),
    ];
    let mut digests = Vec::new();
    for _ in 0..rules.len() {
        rules.rotate_left(1);
        let config = config(&rules);
        let [one, two, three] = [1, 2, 3].map(|n| verdict(&config, &buy(json!({ "n": n }))));
        assert_eq!(
            (one.confirm_reasons(), two.confirm_reasons()),
            (vec!["One."], vec!["One.", "Two."])
        );
        assert_eq!((two.refusal(), &*three.deciding_rule().unwrap().name), (None, "c"));
        assert_ne!(one.digest(), two.digest());
        digests.push(two.digest());
    }
    assert!(digests.iter().all(|digest| *digest == digests[0]));
}

#[test]
fn the_digest_follows_only_the_rules_that_apply() {
    let digest = |rules: &[_]| verdict(&config(rules), &buy(json!({}))).digest();
    let base = ("a", "effect = 'confirm'");
    assert_eq!(digest(&[base]), digest(&[base, ("b", "effect = 'deny', roles = ['other']")]));
    assert_ne!(digest(&[base]), digest(&[("a", "effect = 'confirm', reason = 'New.'")]));
}

#[test]
fn roles_select_and_except_roles_exempt() {
    let config = config(&[("r", "effect = 'deny', roles = ['employee'], except_roles = ['lead']")]);
    for (roles, code) in [
        (&["employee"][..], Some("denied_by_policy")),
        (&["employee", "manager"], Some("denied_by_policy")),
        (&["employee", "lead"], None),
        (&["manager"], None),
        (&["lead"], Some("app_forbidden")),
    ] {
        let roles = roles.iter().map(|role| role.to_string()).collect();
        let found = Question { roles, ..buy(json!({})) }.explain(&config);
        assert_eq!((found.code.as_deref(), found.listed), (code, code.is_none()));
    }
}

#[test]
fn only_a_tool_that_is_always_denied_is_unlisted() {
    for (keys, listed) in [
        ("effect = 'deny'", false),
        ("effect = 'deny', when = '!tool.read_only'", false),
        ("effect = 'deny', when = 'user.sub != \"chen\"'", true),
        ("effect = 'deny', when = 'args.n > 1'", true),
        ("effect = 'deny', when = 'caller == \"person\"'", true),
        ("effect = 'deny', after_untrusted = ['mail']", true),
        ("effect = 'confirm'", true),
    ] {
        assert_eq!(buy(json!({})).explain(&config(&[("r", keys)])).listed, listed, "{keys}");
    }
}

#[test]
fn a_consequential_tool_needs_a_person_with_no_rule() {
    let question = Question { hints: vec![Hint::Consequential], ..buy(json!({})) };
    assert_eq!(question.explain(&config(&[])).decision, Decision::Confirm);
}

#[test]
fn claiming_to_be_a_person_loosens_nothing() {
    let (agent, person) = (buy(json!({})), Question { caller: Caller::Person, ..buy(json!({})) });
    assert_eq!(confirm_when("caller == 'agent'", &person).decision, Decision::Confirm);
    assert_eq!(confirm_when("caller == 'person' || args.absent", &person).decision, Decision::Deny);
    assert_eq!(confirm_when("caller == 'person'", &person).decision, Decision::Confirm);
    assert_eq!(confirm_when("caller == 'person'", &agent).decision, Decision::Allow);
}

#[test]
fn history_matters_only_where_a_rule_could_use_it() {
    let config =
        config(&[("r", "effect = 'deny', after_untrusted = ['mail'], when = 'args.n > 1'")]);
    for (args, depends) in
        [(json!({ "n": 1 }), false), (json!({ "n": 2 }), true), (json!({}), true)]
    {
        let question = buy(args.clone());
        let policy = Policy::new(&config);
        let candidates = || policy.candidates(question.subject(), &args, Caller::Agent);
        assert_eq!(candidates().depend_on_history(), depends);
        assert!(candidates().verdict(&["shop".into()]).refusal().is_none());
        assert_eq!(candidates().verdict(&["mail".into()]).refusal().is_some(), depends);
    }
}

#[test]
fn each_mistake_in_a_rule_has_its_line_and_a_fix() {
    let when = |condition: &str| format!("tools = ['*'], effect = 'deny', when = {condition:?}");
    let tools = |glob: &str| format!("effect = 'deny', tools = ['{glob}']");
    for (keys, expected) in [
        (when("arg.n > 1"), "unknown variable `arg`\n  fix: did you mean `args`?"),
        (when("args.a.all(x, y > 1)"), "unknown variable `y`"),
        (when("args.a.all(x, x > 1) && x > 1"), "unknown variable `x`"),
        (when("'a' in user.role"), "did you mean `roles`?"),
        (when("tool == 'shop_buy'"), "such as `tool.name`"),
        (when("caller == 'human'"), "`caller` is never \"human\""),
        (when("len(args.a) > 1"), "unknown function `len`"),
        (when("args.a.matches('(')"), "not a regular expression"),
        (when("args.n >"), "not valid CEL"),
        (when("args.n = 1"), "not valid CEL"),
        (when("args.n + 1"), "never true or false"),
        (when(&"1+".repeat(2000)), "over 2048 bytes"),
        (when(&format!("{}true{}", "(".repeat(900), ")".repeat(900))), "nests deeper"),
        (tools("shopp_*"), "did you mean `shop`?"),
        (tools("buy"), "can match no app's tool"),
        (tools("shop_"), "can match no app's tool"),
        (tools("call_tool"), "can match no app's tool"),
        (tools("shop_.*"), "as wildcards"),
        (tools("*") + ", after_untrusted = ['male']", "did you mean `mail`?"),
        (tools("*") + ", roles = []", "the list is empty"),
        (tools("*") + ", roles = ['a'], except_roles = ['a']", "would never match"),
        ("tools = ['*'], effect = 'allow'".into(), "rules only tighten"),
        ("tools = ['*'], effect = { calls = 0, per = '1m' }".into(), "out of range"),
        ("tools = ['*'], effect = { calls = 1 }".into(), "`per` is missing"),
        (format!("{0} }}, {{ name = 'r', {0}", tools("*")), "another rule has this name"),
    ] {
        let mistakes = parse(&format!("rules = [{{ name = 'r', {keys} }}]")).unwrap_err();
        let text = mistakes.0[0].to_string();
        assert!(mistakes.0.len() == 1 && text.starts_with("c.toml:5: "), "{mistakes}");
        assert!(text.contains(expected), "{keys}\n{text}");
    }
    for glob in ["*_buy", "s?op_b*", "sh*", "shop_buy"] {
        let config = parse(&format!("rules = [{{ name = 'r', {} }}]", tools(glob))).unwrap();
        assert_eq!(buy(json!({})).explain(&config).decision, Decision::Deny);
    }
}

#[test]
fn a_case_fails_on_another_decision_or_an_idle_rule() {
    let case = "roles = ['employee'], tool = 'shop_buy', args = { n = 2.5, on = 2027-01-02 }";
    let config = parse(&format!(
        "rules = [{{ name = 'r', tools = ['*'], effect = 'deny', when = 'args.n > 2' }}]
        cases = [{{ {case}, expect = 'deny', rule = 'r' }},
                 {{ {case}, expect = 'allow' }},
                 {{ {case}, expect = 'deny', rule = 'other' }}]"
    ));
    let failures = check(&config.unwrap()).unwrap_err().0;
    assert_eq!(failures.iter().flat_map(|f| f.place.line).collect::<Vec<_>>(), [7, 8]);
    assert!(failures[0].problem.contains("expects allow, and gets deny, by the rule `r`"));
}

#[test]
fn a_role_that_nothing_grants_fails_check_wherever_it_is_named() {
    let check = |extra: &str| {
        let lead = "signin.demo.personas.ana = { name = 'Ana', roles = ['contractor'] }";
        check(&parse(&format!("{extra}\n{lead}")).unwrap())
    };
    let rule = |keys| format!("rules = [{{ name = 'r', tools = ['*'], effect = 'deny', {keys} }}]");
    for mention in [
        rule("roles = ['ROLE']"),
        rule("except_roles = ['ROLE']"),
        rule("when = '\"ROLE\" in user.roles'"),
        "cases = [{ roles = ['ROLE'], tool = 'shop_buy', expect = 'deny' }]".into(),
        "apps.wiki = { upstream = 'http://c', roles = ['ROLE'] }".into(),
        "audit.roles = ['ROLE']".into(),
        "operators.roles = ['ROLE']".into(),
    ] {
        assert_eq!(check(&mention.replace("ROLE", "contractor")), Ok(()));
        let found = check(&mention.replace("ROLE", "contractors")).unwrap_err().to_string();
        assert!(found.contains("c.toml:5: ") && found.contains("mean `contractor`?"), "{found}");
    }
}

#[test]
fn approvers_go_with_confirm_and_cases_check_them() {
    let failure = |effect: &str, expected: &str| {
        let rule = format!("{{ name = 'r', tools = ['*'], {effect}, approvers = ['manager'] }}");
        let case = format!(
            "{{ roles = ['employee'], tool = 'shop_buy', expect = 'confirm', approvers = {expected} }}"
        );
        let checked =
            parse(&format!("rules = [{rule}]\ncases = [{case}]")).and_then(|it| check(&it));
        checked.err().map(|mistakes| mistakes.to_string()).unwrap_or_default()
    };
    assert_eq!(failure("effect = 'confirm'", "['manager']"), "");
    assert!(failure("effect = 'confirm'", "[]").contains("It needs a second person (manager)."));
    assert!(failure("effect = 'deny'", "[]").contains("only a rule that confirms has approvers"));
}

#[test]
fn cases_know_observed_rules_and_pauses() {
    let rule = "rules = [{ name = 'r', tools = ['shop_*'], effect = 'deny', observe = true }]";
    for (keys, passes) in [
        ("expect = 'allow', expect_enforced = 'deny', rule = 'r'", true),
        ("expect = 'allow', expect_enforced = 'allow'", false),
        ("expect = 'deny'", false),
        ("expect = 'deny', agents_paused = true", true),
        ("expect = 'allow', agents_paused = true, caller = 'person'", true),
        ("expect = 'deny', paused = ['shop_b*'], caller = 'person'", true),
        ("expect = 'allow', paused = ['shop_sell']", true),
    ] {
        let case = format!("cases = [{{ roles = ['employee'], tool = 'shop_buy', {keys} }}]");
        assert_eq!(check(&parse(&format!("{rule}\n{case}")).unwrap()).is_ok(), passes, "{keys}");
    }
}
