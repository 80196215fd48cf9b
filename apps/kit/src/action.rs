//! An action's one declaration, from which its listing and the check on each call both come.

use futures_util::future::BoxFuture;
use loggia_protocol::{Annotations, Claims, Refusal, Review, Tool, ToolList, Withheld};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{App, Call, Result, input};

/// Something that a person or their agent can do: a tool, and the target of a form.
///
/// ```
/// # use loggia_kit::*;
/// # async fn delete<A: App>(_: &mut Call<A>, _: NoInput) -> Result<()> { Ok(()) }
/// # async fn describe<A: App>(_: &mut Call<A>, _: NoInput) -> Result<Review> { Ok(Review::default()) }
/// # fn declare<A: App<State = bool>>() -> Action<A> {
/// Action::new("delete_notebook", "Deletes the open notebook and its notes.", delete)
///     .roles(&["owner"])
///     .when(|&open| if open { Ok(()) } else { Err(Refusal::conflict("closed", "Open one first.")) })
///     .consequential(describe)
/// # }
/// ```
pub struct Action<A: App> {
    pub(crate) tool: Tool,
    pub(crate) schema: input::Schema,
    pub(crate) handler: BoxedHandler<A, Value>,
    pub(crate) review: Option<BoxedHandler<A, Review>>,
    roles: &'static [&'static str],
    role_refusal: Option<Refusal>,
    conditions: Vec<Condition<A>>,
    /// While one of these fails, the list leaves out the tool's descriptor.
    visibility: Vec<Condition<A>>,
    observes_agents: bool,
}

type Condition<A> = Box<dyn Fn(&<A as App>::State) -> Result<(), Refusal> + Send + Sync>;
type BoxedHandler<A, O> =
    Box<dyn for<'a> Fn(&'a mut Call<A>, &'a Value) -> BoxFuture<'a, Result<O>> + Send + Sync>;

/// Any `async fn(&mut Call<A>, I) -> Result<O>`.
pub trait Handler<'a, A: App, I, O>:
    Fn(&'a mut Call<A>, I) -> Self::Future + Copy + Send + Sync + 'static
{
    type Future: Future<Output = Result<O>> + Send + 'a;
}

impl<'a, A: App, I, O, F, R> Handler<'a, A, I, O> for F
where
    F: Fn(&'a mut Call<A>, I) -> R + Copy + Send + Sync + 'static,
    R: Future<Output = Result<O>> + Send + 'a,
{
    type Future = R;
}

impl<A: App> Action<A> {
    /// An action that changes something and that everybody always has. The input's type gives the
    /// schema, and its fields' doc comments their descriptions. What the handler returns is the
    /// result's `data`.
    pub fn new<I, O>(
        name: &str,
        description: impl Into<String>,
        handler: impl for<'a> Handler<'a, A, I, O>,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + 'static,
    {
        let input_schema = input::describe::<I>();
        Self {
            schema: input::Schema::new(&input_schema),
            tool: Tool {
                name: name.into(),
                title: None,
                description: description.into(),
                input_schema,
                annotations: Annotations::default(),
                person_only: false,
            },
            handler: Box::new(move |call, arguments| {
                Box::pin(async move {
                    let input = input::parse(arguments)?;
                    Ok(serde_json::to_value(handler(call, input).await?)?)
                })
            }),
            review: None,
            roles: &[],
            role_refusal: None,
            conditions: Vec::new(),
            visibility: Vec::new(),
            observes_agents: false,
        }
    }

    /// Changes nothing, so it runs on a snapshot and waits for no writer.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.tool.annotations.read_only_hint = true;
        self
    }

    /// The result can hold text that somebody else wrote.
    #[must_use]
    pub fn untrusted_content(mut self) -> Self {
        self.tool.annotations.untrusted_content_hint = true;
        self
    }

    /// Runs only from the app's page. No agent sees it.
    #[must_use]
    pub fn person_only(mut self) -> Self {
        self.tool.person_only = true;
        self
    }

    /// Like [`person_only`](Self::person_only), but the app refuses an agent's call in place of the
    /// gateway, so [`App::observe`] sees the attempt. No agent is offered the tool, though a search
    /// finds it, with the refusal.
    #[must_use]
    pub fn person_only_observed(mut self) -> Self {
        self.observes_agents = true;
        self.person_only()
    }

    /// A person approves each call, having read what `review` returns.
    ///
    /// The review runs again in the call's transaction, just before the handler. Its refusal stops
    /// the call, and so does a change in its [state](Review::of_state) or, if it names none, in
    /// what it shows.
    #[must_use]
    pub fn consequential<I>(mut self, review: impl for<'a> Handler<'a, A, I, Review>) -> Self
    where
        I: DeserializeOwned + Send + 'static,
    {
        self.tool.annotations.consequential_hint = true;
        self.review = Some(Box::new(move |call, arguments| {
            Box::pin(async move {
                let input = input::parse(arguments)?;
                let review = review(call, input).await?;
                let unbound = review.state_digest.is_none();
                Ok(if unbound { review.clone().of_state(&review) } else { review })
            })
        }));
        self
    }

    /// Only for people with one of these roles. Others get 403 `role_required`.
    #[must_use]
    pub fn roles(mut self, any_of: &'static [&'static str]) -> Self {
        self.roles = any_of;
        self
    }

    /// What people without the [roles](Self::roles) get instead of `role_required`.
    #[must_use]
    pub fn role_refusal(mut self, refusal: Refusal) -> Self {
        self.role_refusal = Some(refusal);
        self
    }

    /// Offered only while `condition` holds. Its refusal explains the tool's absence and answers a
    /// call. Of several conditions, the first to fail gives the refusal.
    #[must_use]
    pub fn when(
        mut self,
        condition: impl Fn(&A::State) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.conditions.push(Box::new(condition));
        self
    }

    /// Like [`when`](Self::when), and until `condition` holds no search finds the tool either. For
    /// a tool that would mislead an agent outside its own mode.
    #[must_use]
    pub fn hidden_unless(
        mut self,
        condition: impl Fn(&A::State) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.visibility.push(Box::new(condition));
        self
    }

    pub(crate) fn check_roles(&self, who: &Claims) -> Result<(), Refusal> {
        require_role(who, self.roles).map_err(|usual| self.role_refusal.clone().unwrap_or(usual))
    }

    pub(crate) fn check_state(&self, state: &A::State) -> Result<(), Refusal> {
        self.check_visible(state)?;
        self.conditions.iter().try_for_each(|condition| condition(state))
    }

    fn check_visible(&self, state: &A::State) -> Result<(), Refusal> {
        self.visibility.iter().try_for_each(|condition| condition(state))
    }
}

pub(crate) fn person_only_refusal<A: App>() -> Refusal {
    let message = format!("Only the person can do this, on the {} page.", A::TITLE);
    Refusal::forbidden("person_only", message)
}

pub(crate) fn require_role(who: &Claims, any_of: &[&str]) -> Result<(), Refusal> {
    if any_of.is_empty() || any_of.iter().any(|role| who.has_role(role)) {
        return Ok(());
    }
    let roles = any_of.join(" or ");
    let message =
        format!("This needs the role {roles}, which you do not have. Ask someone who does.");
    Err(Refusal::forbidden("role_required", message)
        .with_data(serde_json::json!({ "required_roles": any_of })))
}

pub(crate) fn depend_only_on_roles<A: App>(actions: &[Action<A>]) -> bool {
    actions.iter().all(|action| action.conditions.is_empty() && action.visibility.is_empty())
}

pub(crate) fn list<A: App>(actions: &[Action<A>], who: &Claims, state: &A::State) -> ToolList {
    let mut list = ToolList {
        depends_only_on_roles: depend_only_on_roles(actions),
        tools: vec![],
        withheld: vec![],
    };
    for action in actions {
        let withheld = |refusal, tool| Withheld { name: action.tool.name.clone(), refusal, tool };
        if let Err(refusal) = action.check_roles(who).and_then(|()| action.check_visible(state)) {
            list.withheld.push(withheld(refusal, None));
        } else if action.observes_agents {
            // The gateway forwards every call of a withheld tool that has a descriptor.
            let tool = Tool { person_only: false, ..action.tool.clone() };
            list.withheld.push(withheld(person_only_refusal::<A>(), Some(tool)));
        } else if let Err(refusal) = action.check_state(state) {
            list.withheld.push(withheld(refusal, Some(action.tool.clone())));
        } else {
            list.tools.push(action.tool.clone());
        }
    }
    list
}
