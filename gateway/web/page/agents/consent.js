// The consent screen. A click that was meant for whatever it replaced allows nothing.

import { guardClicks, pauseButtons } from "../clicks.js";

const pause = () => pauseButtons(document.body);
guardClicks();
pause();
for (const type of ["focus", "pageshow"]) addEventListener(type, pause);
