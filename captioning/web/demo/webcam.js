// Takes a photo with the webcam.

import { problem } from "../parts.js";
import { state } from "../state.js";
import { button, row } from "../viewer/controls.js";
import { h, redraw } from "../viewer/dom.js";

const QUALITY = 0.95;

/** @type {HTMLVideoElement | null} */
let video = null;

/** @param {(file: File) => void} use */
export function openWebcam(use) {
  state.webcam = { use, isPlaying: false, problem: "" };
}

export function webcamDialog() {
  const { webcam } = state;
  if (!webcam) return null;
  function onplaying() {
    if (webcam) webcam.isPlaying = true;
  }
  return h(
    "dialog.card",
    {
      "aria-label": "Camera",
      created: (dialog) => /** @type {HTMLDialogElement} */ (dialog).showModal(),
      onclose: close,
    },
    problem(webcam.problem) ?? h("video", { autoplay: true, playsinline: true, created: startCamera, onplaying }),
    row(button("Take the photo", takePhoto, { enabled: webcam.isPlaying, class: "primary" }), button("Cancel", close)),
  );
}

/** @param {HTMLElement} element */
async function startCamera(element) {
  const { webcam } = state;
  const mine = /** @type {HTMLVideoElement} */ (element);
  video = mine;
  try {
    mine.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    if (state.webcam !== webcam) stopCamera(mine); // it was closed while the browser asked for leave
  } catch {
    if (webcam) webcam.problem = "No camera can be used. Allow it in the browser, on an https or localhost address.";
    redraw();
  }
}

/** @param {HTMLVideoElement | null} element */
function stopCamera(element) {
  if (!(element?.srcObject instanceof MediaStream)) return;
  for (const track of element.srcObject.getTracks()) track.stop();
}

function close() {
  stopCamera(video);
  video?.closest("dialog")?.close(); // which gives the focus back
  state.webcam = null;
}

function takePhoto() {
  const use = state.webcam?.use;
  if (!video || !use) return;
  const canvas = Object.assign(document.createElement("canvas"), {
    width: video.videoWidth,
    height: video.videoHeight,
  });
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  /** @param {Blob | null} blob */
  function send(blob) {
    use?.(new File(blob ? [blob] : [], "camera.jpg"));
    redraw();
  }
  canvas.toBlob(send, "image/jpeg", QUALITY);
  close();
}
