const $ = (id) => document.getElementById(id);

// Strings become text nodes, so a transcript is never read as markup.
function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function clock(seconds) {
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

function complain(message) {
  $("problem").textContent = message ?? "";
  $("problem").hidden = !message;
}

async function request(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

async function poll(update, milliseconds) {
  for (let failed = false; ; await new Promise((wake) => setTimeout(wake, milliseconds))) {
    try {
      await update();
      if (failed) complain(null);
      failed = false;
    } catch (error) {
      failed = true;
      complain(`Not up to date: ${error.message}`);
    }
  }
}
