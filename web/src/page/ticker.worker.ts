// A hidden tab's timers run once a second, and later once a minute. A worker's keep their pace.
setInterval(() => postMessage(null), 25);
