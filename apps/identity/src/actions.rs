//! Every action, and when it is available.

use loggia_kit::{Action, Refusal};
use serde_json::json;

use crate::{
    Desk, Identity, ROLES,
    disclosure::{self, APPROVE_DISCLOSURES, approval, inspection, planning},
    lab::{self, pack::Pack},
    recovery::{
        self,
        authority::Tool::{self, *},
    },
    security,
};

pub fn all(app: &Identity) -> Vec<Action<Identity>> {
    let added = app.added_actions.iter().map(|declare| declare()).collect();
    [recovery_actions(), security_actions(), disclosure_actions(app), lab_actions(app), added]
        .into_iter()
        .flatten()
        .map(|action| action.roles(ROLES))
        .collect()
}

fn recovery_actions() -> Vec<Action<Identity>> {
    use recovery::{CONFIRM_PRESENCE, handlers::*};

    vec![
        Action::new(
            StartAuthMission.name(),
            "Starts the recovery that will unlock the person's locked account. It has three gates: \
             a link, a challenge, and the person's presence. You may pass the first two: each \
             result's `next` names the call to make.",
            start,
        )
        .when(rule_offers(StartAuthMission)),
        Action::new(
            InspectCurrentGate.name(),
            "Shows the gate that the recovery is at, who may pass it, and whether its link or \
             challenge has expired.",
            inspect_gate,
        )
        .read_only()
        .when(rule_offers(InspectCurrentGate)),
        Action::new(
            CompleteControlledMagicLink.name(),
            "Passes the first gate by following the link in the recovery mailbox. You never see \
             the link. An expired one is refused with stale_link and replaced.",
            follow_link,
        )
        .when(rule_offers(CompleteControlledMagicLink)),
        Action::new(
            WaitForChallengeEvent.name(),
            "Waits for a challenge to reach the recovery mailbox, and says whether it is fresh or \
             expired. Resolve it either way. You never see its value.",
            wait_for_challenge,
        )
        .when(rule_offers(WaitForChallengeEvent)),
        Action::new(
            ResolveCurrentChallenge.name(),
            "Passes the second gate with the challenge in the mailbox. An expired one is safely \
             discarded with stale_challenge: wait for another and call this again.",
            resolve_challenge,
        )
        .when(rule_offers(ResolveCurrentChallenge)),
        Action::new(
            RequestHumanPresence.name(),
            "Hands the last gate to the person, since no tool can pass it. It does not notify them: \
             the result says how to show them the page where they confirm their presence.",
            request_presence,
        )
        .when(rule_offers(RequestHumanPresence)),
        Action::new(
            GetHandoffStatus.name(),
            "Says whether the person has passed the last gate. Call it once they say that they have.",
            handoff_status,
        )
        .read_only()
        .when(rule_offers(GetHandoffStatus)),
        Action::new(
            ExplainAuthorityDecision.name(),
            "Explains who may act in the account recovery now: the rule, its decision, the \
             evidence behind it, and the tools that it offers.",
            explain,
        )
        .read_only(),
        Action::new(
            GetRunReceipt.name(),
            "Returns the account recovery's receipt: gates passed, safe recoveries, handoffs, \
             unauthorized attempts, and the deciding rule with its evidence.",
            receipt,
        )
        .read_only(),
        Action::new(CONFIRM_PRESENCE, "The person's own button. Never call it.", confirm_presence)
            .person_only_observed()
            .consequential(review_presence)
            .when(|desk| desk.run()?.require_person_gate()),
        Action::new("restart_recovery", "Readies a new recovery of a locked account.", restart)
            .person_only()
            .when(Desk::require_no_lab),
        Action::new("lock_account", "Locks a recovered account again.", lock)
            .person_only()
            .consequential(review_lock)
            .when(Desk::require_no_lab),
    ]
}

fn security_actions() -> Vec<Action<Identity>> {
    vec![
        Action::new(
            "inspect_security_issues",
            "Lists the person's security issues, open and resolved. A sensitive issue has a change \
             that resolves it. An advisory one is only to be read.",
            security::inspect,
        )
        .read_only()
        .when(Desk::require_no_lab),
        Action::new(
            "perform_sensitive_change",
            "Makes the change that resolves one sensitive security issue. Nothing happens until \
             the person approves that exact change.",
            security::perform,
        )
        .consequential(security::review)
        .when(Desk::require_no_lab),
    ]
}

fn disclosure_actions(app: &Identity) -> Vec<Action<Identity>> {
    let form_id = app.form.id.clone();
    let actions = [
        Action::new(
            "get_scholarship_status",
            format!(
                "Start here to apply for the scholarship ({}). Says where the person's application \
                 stands, and the next step.",
                app.form.title
            ),
            planning::status,
        )
        .read_only(),
        Action::new(
            "get_application_requirements",
            "Lists the fields of the person's application: each one's purpose, and the type, \
             period, verification and age of claim that it accepts. Also gives the state version.",
            planning::requirements,
        )
        .read_only()
        .when(is_open),
        Action::new(
            "list_claim_capabilities",
            "Describes the claims in the person's vault, each with a short-lived handle for one \
             field. You never see a value. Several claims can be offered for a field where only \
             one fits, so compare them with the requirements.",
            planning::capabilities,
        )
        .read_only()
        .when(is_open),
        Action::new(
            "stage_claim_mappings",
            "Puts claims into the application's fields by handle, replacing what those fields had. \
             Pass handles only, never personal data, and leave optional fields out. Nothing is \
             disclosed until the person approves on the page.",
            planning::stage,
        )
        .when(is_open),
        Action::new(
            "remove_optional_disclosures",
            "Withholds every optional field of the application. With none staged, it changes \
             nothing.",
            planning::remove_optional,
        )
        .when(is_open),
        Action::new(
            "validate_disclosure_plan",
            "Checks the staged plan and lists what is wrong with each field: stage a claim that \
             fits, with a fresh handle. Once it is valid, tell the person to review and approve it \
             on the page. No tool can do that.",
            planning::check,
        )
        .read_only()
        .when(is_open),
        Action::new(
            "get_privacy_receipt",
            "Counts what the approved application shared and withheld, and the raw vault values \
             found in tool arguments, tool results and pages since it began.",
            inspection::receipt,
        )
        .read_only()
        .when(|desk| disclosure::approved(desk).map(drop)),
        Action::new("start_application", "Starts a new, empty application.", planning::start)
            .person_only()
            .when(move |desk| disclosure::not_yet_sent(desk, &form_id)),
        Action::new("choose_claim", "Fills or empties one field.", planning::choose)
            .person_only()
            .when(is_open),
        Action::new(APPROVE_DISCLOSURES, "Sends the application.", approval::approve)
            .person_only()
            .consequential(approval::review)
            .when(is_open),
    ];
    actions.map(|action| action.when(Desk::require_no_lab)).into()
}

fn lab_actions(app: &Identity) -> Vec<Action<Identity>> {
    let mut actions = vec![
        Action::new("load_policy_pack", "Offers one pack's tools alone.", lab::load).person_only(),
        Action::new("unload_policy_pack", "Brings the desk's own tools back.", lab::unload)
            .person_only(),
    ];
    for pack in &app.packs {
        let Some(proof) = &pack.proof else { continue };
        actions.extend(proof.tools.iter().map(|tool| {
            let description = format!("Proof only, with no side effects. {}", tool.description);
            let permitted = proof.permits(tool);
            Action::new(&tool.name, description, lab::prove)
                .read_only()
                .hidden_unless(is_loaded(pack))
                .when(move |_| permitted.clone())
        }));
    }
    actions
}

/// The rule table in `recovery::authority` decides.
fn rule_offers(tool: Tool) -> impl Fn(&Desk) -> Result<(), Refusal> {
    move |desk| desk.run()?.permits(tool)
}

fn is_open(desk: &Desk) -> Result<(), Refusal> {
    if disclosure::application(desk)?.approved.is_none() {
        return Ok(());
    }
    let message = "The application is approved, and its handles are spent.";
    Err(Refusal::conflict("already_approved", message).with_next("get_privacy_receipt", json!({})))
}

fn is_loaded(pack: &Pack) -> impl Fn(&Desk) -> Result<(), Refusal> + use<> {
    let id = pack.id.clone();
    let message = format!(
        "The pack \"{}\" is not loaded. Ask the person to load it in the policy lab, at /lab in \
         this app.",
        pack.title
    );
    move |desk| match &desk.lab {
        Some(lab) if lab.pack == id => Ok(()),
        _ => Err(Refusal::conflict("pack_not_loaded", &message)),
    }
}
