/** @import { Run, Tour } from "./run.js" */
import { openDesk } from "./identity.js";
import { Halt } from "./run.js";

const STATUS = "identity_get_scholarship_status";
const REQUIREMENTS = "identity_get_application_requirements";
const RECEIPT = "identity_get_privacy_receipt";

/**
 * @typedef {{field: string, type: string, period: string}} Described
 * @typedef {Described & {required: boolean, min_verification: string, max_age_days: number | null}} Field
 * @typedef {Described & {handle: string, verification: string, age_days: number}} Claim
 */

/** @type {Tour} */
export const disclosure = {
  id: "disclosure",
  title: "Apply without showing your data",
  summary: "The agent fills a form from descriptions. You send the values.",
  roles: ["employee"],
  persona: "Chen Xiao",

  async script(run) {
    await openDesk(run, "/scholarship");
    const { data: application } = await run.call("Ask where your application stands.", STATUS);
    if (application.status === "sent") throw new Halt("You have already applied. Reset the demo to apply again.");
    if (application.status === "not_started") {
      await run.waitForPerson("Press Start an application. No tool can.", () => run.isOffered(REQUIREMENTS));
    }
    const { data: form } = await run.call("Read what the form asks for.", REQUIREMENTS);
    /** @type {Field[]} */
    const required = form.fields.filter((/** @type {Field} */ field) => field.required);
    run.say(`${required.length} of its ${form.fields.length} fields are required.`);

    const { claims, version } = await allClaims(run);
    const mappings = required.map((field) => {
      const claim = claims.find((claim) => fits(claim, field, form.verification_order));
      if (!claim) throw new Halt(`Your vault has no claim that fits ${field.field}.`);
      return { field: field.field, handle: claim.handle };
    });
    const plan = { expected_state_version: version, mappings };
    const staged = await run.call(
      "Put a fitting claim in each required field.",
      "identity_stage_claim_mappings",
      plan,
    );
    const after = { expected_state_version: staged.data.state_version };
    await run.call("Withhold everything optional.", "identity_remove_optional_disclosures", after);
    const { data: verdict } = await run.call("Check the plan.", "identity_validate_disclosure_plan");
    if (!verdict.valid) throw new Halt("The plan is not valid. The page says what is wrong with it.");
    run.say(`It is valid, and withholds ${verdict.withheld.join(" and ")}.`);

    const ask = "Press Review and send, below the last field, and approve.";
    await run.waitForPerson(ask, () => run.isOffered(RECEIPT));
    const { data: receipt } = await run.call("Read the privacy receipt.", RECEIPT);
    run.say(`Disclosed: ${receipt.disclosures_approved}. Withheld: ${receipt.fields_withheld}.`);
    return `The application is sent. Raw values found in ${receipt.calls_inspected} calls: ${receipt.raw_values_found}.`;
  },
};

/** @param {Run} run */
async function allClaims(run) {
  /** @type {Claim[]} */
  const claims = [];
  for (let page = 1; ; page++) {
    const text = page === 1 ? "List the claims in your vault." : "List more of them.";
    const { data } = await run.call(text, "identity_list_claim_capabilities", { page });
    claims.push(...data.claims);
    run.say(`Descriptions: ${data.claims.length}. Values: none.`);
    if (page >= data.paging.pages) return { claims, version: data.state_version };
  }
}

/**
 * @param {Claim} claim
 * @param {Field} field
 * @param {string[]} verifications weakest first
 */
const fits = (claim, field, verifications) =>
  claim.field === field.field &&
  claim.type === field.type &&
  claim.period === field.period &&
  verifications.indexOf(claim.verification) >= verifications.indexOf(field.min_verification) &&
  claim.age_days <= (field.max_age_days ?? Infinity);
