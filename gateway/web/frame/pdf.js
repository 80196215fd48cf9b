// A sandboxed frame cannot show a PDF. The gateway makes a download of one that would replace the app,
// and a link of one in an inner frame. This adds a link where it sees no request.

/* exported offerEmbeddedPdfs */

/** Nothing announces an `<embed>` that failed, and observing every change would slow a large app. */
const PDF_CHECK_INTERVAL_MS = 500;

function offerEmbeddedPdfs() {
  // Libraries that ask then show their own fallback.
  Object.defineProperty(Navigator.prototype, "pdfViewerEnabled", { configurable: true, enumerable: true, get: () => false });

  const holders = ["embed", "object", "iframe"].map((tag) => document.getElementsByTagName(tag));
  /** @type {Map<Element, HTMLAnchorElement>} */
  const links = new Map();
  const check = () => {
    for (const [holder, link] of links) {
      if (holder.isConnected && pdfIn(holder) === link.href) continue;
      link.remove();
      links.delete(holder);
    }
    for (const holder of holders.flatMap((all) => [...all])) {
      const href = !links.has(holder) && pdfIn(holder);
      if (!href) continue;
      const link = Object.assign(document.createElement("a"), { href, target: "_blank", textContent: "Open the PDF" });
      if (href.startsWith("data:")) link.download = "";
      link.style.display = "block";
      holder.before(link);
      links.set(holder, link);
    }
  };
  addEventListener("DOMContentLoaded", check);
  setInterval(check, PDF_CHECK_INTERVAL_MS);
}

/** @param {any} holder an `<embed>`, an `<object>` or an `<iframe>` */
function pdfIn({ localName, src, data, type, contentDocument, sandbox }) {
  const url = URL.parse(src ?? data);
  if (!url || contentDocument || sandbox?.length || !/^(https?|blob|data):$/.test(url.protocol)) return undefined;
  const isUnreadableBlob = url.protocol === "blob:" && localName === "iframe";
  const isPdf = type === "application/pdf" || /\.pdf$|^application\/pdf/i.test(url.pathname);
  return isPdf || isUnreadableBlob ? url.href : undefined;
}
