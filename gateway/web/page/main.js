// The page: the only top-level document, and so the only one whose tools an agent sees.

import { serveAgents } from "./agents/calls.js";
import { startApprovals } from "./approval/start.js";
import { guardClicks } from "./clicks.js";
import { byId, draw, h } from "./dom.js";
import { additionsChanged, loadExtension } from "./extension.js";
import { guardFocus } from "./frames/focus.js";
import { framesChanged, startFrames } from "./frames/manager.js";
import { startInspector } from "./inspector/panel.js";
import { startLiveUpdates } from "./live.js";
import { followAddress, startRegistry } from "./registry.js";
import { addressChanged, route, routeChanged, startRouter } from "./router.js";
import { restartWhenSessionEnds } from "./session.js";
import { loadSite } from "./site.js";
import { reachable, surface } from "./surface.js";
import { drawSidebar, startSidebar } from "./views/sidebar.js";
import { drawSignInScreen } from "./views/sign-in-screen.js";
import { drawStage } from "./views/stage.js";

// Listeners run in this order: the agent's tools, the frames, the route, and last what is drawn.
followAddress(route.app);
startRegistry();
startFrames();
guardFocus();
startRouter();
addressChanged.listen(() => followAddress(route.app));
guardClicks();
startSidebar();
startInspector();
startApprovals();
serveAgents();
// After the frames have gone, since one could hold up the navigation with a prompt.
restartWhenSessionEnds();
for (const topic of [routeChanged, framesChanged, additionsChanged]) topic.listen(drawPage);

startLiveUpdates();
drawPage();
void loadSite().then(({ demo }) => {
  drawPage();
  if (demo) return loadExtension("/_loggia/demo/demo.js");
});

function drawPage() {
  byId("workspace").hidden = !surface.user;
  draw(byId("connection"), reachable, () => !reachable && connectionLost());
  drawSignInScreen();
  drawSidebar();
  drawStage();
}

function connectionLost() {
  return h(
    "p",
    { class: "notice warn banner" },
    h("strong", {}, "Loggia cannot be reached."),
    " Trying again…",
  );
}
