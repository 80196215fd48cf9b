//! State that another part of the gateway keeps for each session, such as an app's signed
//! assertions. It is found without a lock, and goes when either the session or its owner does.

use std::{
    any::Any,
    marker::PhantomData,
    sync::{Arc, Weak},
};

use arc_swap::ArcSwap;

use super::Session;

type Attachment = (Weak<()>, Arc<dyn Any + Send + Sync>);

#[derive(Default)]
pub(super) struct Attachments(ArcSwap<Vec<Attachment>>);

#[derive(Default)]
pub struct PerSession<T> {
    owner: Arc<()>,
    kind: PhantomData<T>,
}

impl<T: Default + Send + Sync + 'static> PerSession<T> {
    pub fn of(&self, session: &Session) -> Arc<T> {
        let is_ours = |(owner, _): &&Attachment| owner.as_ptr() == Arc::as_ptr(&self.owner);
        loop {
            let all = session.attachments.0.load();
            if let Some((_, state)) = all.iter().find(is_ours) {
                return state.clone().downcast().expect("an owner attaches one type");
            }
            let kept = all.iter().filter(|(owner, _)| owner.strong_count() > 0).cloned();
            let new: Attachment = (Arc::downgrade(&self.owner), Arc::<T>::default());
            session.attachments.0.compare_and_swap(&all, Arc::new(kept.chain([new]).collect()));
        }
    }
}
