// The picture in the viewer: its zoom, the outline of its match, and the video that it is a frame of.

import { whyNot } from "./api.js";
import { $, element, pathOf, picture } from "./parts.js";

const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4, 6];
const LARGE = 2048; // pixels, past which the server has a sharper one
const [stage, sheet] = [$("stage"), $("sheet")];
let shown;
let zoom = 1;

/** With `sameZoom`, as when a page is turned, the next is read at the size of the last. */
export function stageOf(photo, sameZoom) {
  const isNew = shown?.id !== photo.id || stage.querySelector(".missing");
  shown = photo;
  if (isNew) {
    stop();
    sheet.firstElementChild.replaceWith(picture(photo, "large"));
    stage.className = photo.page ? "page" : "";
    zoomTo(sameZoom ? zoom : 1);
    stage.scrollTop = 0;
  }
  outline();
}

export function clearStage() {
  stop();
  shown = undefined;
}

/** Whether the left and right arrows have work to do here. */
export const takesArrows = (target) => target.tagName === "VIDEO" || (target === stage && stage.scrollWidth > stage.clientWidth + 1);

function outline() {
  $("outline").hidden = !shown?.box || !sheet.querySelector("img")?.naturalWidth;
  if ($("outline").hidden) return;
  const [left, top, right, bottom] = shown.box;
  $("outline").style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
  $("outline").firstElementChild.textContent = shown.boxed;
}

const zooms = () => ZOOMS.filter((one) => one >= 1 || shown.page); // at 1, a page fills the width, and is not whole

function zoomTo(wanted) {
  if (!wanted || sheet.hidden) return;
  const across = (stage.scrollLeft + stage.clientWidth / 2) / stage.scrollWidth;
  const down = (stage.scrollTop + stage.clientHeight / 2) / stage.scrollHeight;
  sheet.style.setProperty("--zoom", (zoom = wanted));
  stage.scrollTo(across * stage.scrollWidth - stage.clientWidth / 2, down * stage.scrollHeight - stage.clientHeight / 2);
  $("zoom-out").ariaDisabled = String(zoom === zooms()[0]);
  $("zoom-in").ariaDisabled = String(zoom === zooms().at(-1));
  sharpen();
}

function sharpen() {
  const image = sheet.querySelector("img");
  const isCoarse = image && Math.max(image.naturalWidth, image.naturalHeight) === LARGE && sheet.clientWidth * devicePixelRatio > image.naturalWidth;
  if (isCoarse && zoom > 1 && image.src.endsWith("large")) image.src = `api/${pathOf(shown, "image?size=full")}`;
}

function play() {
  stop();
  const [photo, path] = [shown, pathOf(shown, "video")];
  const video = element("video", { controls: true, playsInline: true, autoplay: true, src: `api/${path}#t=${photo.time}` });
  const fail = async () => {
    const why = await whyNot(path);
    if (!video.isConnected) return;
    stop();
    $("unplayable").textContent = why ?? `This browser cannot play this file’s format. Open it in a video player,${photo.place}.`;
  };
  video.onerror = fail;
  video.onloadedmetadata = () => video.videoWidth || fail(); // it knows only the codec of the sound
  sheet.hidden = true;
  stage.append(video);
  video.focus();
}

function stop() {
  const video = stage.querySelector("video");
  if (video === document.activeElement) stage.focus();
  video?.removeAttribute("src");
  video?.load(); // which ends its request
  video?.remove();
  sheet.hidden = false;
  $("unplayable").textContent = "";
}

sheet.addEventListener("load", ({ target }) => {
  sheet.style.setProperty("--ratio", target.naturalWidth / target.naturalHeight);
  outline();
  sharpen();
}, true);
sheet.ondblclick = () => zoomTo(zoom > 1 ? 1 : 2);
$("zoom-in").onclick = () => zoomTo(zooms().find((one) => one > zoom));
$("zoom-out").onclick = () => zoomTo(zooms().findLast((one) => one < zoom));
$("play").onclick = play;
