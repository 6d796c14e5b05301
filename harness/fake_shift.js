// Stands in for the page's WebSocket, to play a whole shift of events in a few seconds.
class FakeSocket {
  constructor() {
    window.socket = this;
    setTimeout(() => this.push("hello", { store_id: "shift", oldest_seq: null, newest_seq: 0 }));
  }
  push(type, body, seq) {
    this.onmessage?.({ data: JSON.stringify({ type, seq, [type]: body }) });
  }
  close() {}
}
window.WebSocket = FakeSocket;

const START_S = Date.parse("2026-06-01T06:00:00Z") / 1000;
const KINDS = [["tool_work", "direct_work"], ["walk", "travel"], ["idle", "waiting"]];
const HEIGHTS = [1.45, 1.15, 0.9, 0.95, 0.5, 0.08];
const stamp = (t) => new Date((START_S + t) * 1000).toISOString();
const TICKS_A_SECOND = 30;
let [tick, seq] = [0, 0];

/** Six workers, each replaced every five minutes, with a segment every four seconds. */
window.playShift = (seconds, rateHz, name = "crew") => {
  for (const last = tick + Math.round(seconds * TICKS_A_SECOND); tick < last; tick++) {
    if (tick % (TICKS_A_SECOND / rateHz)) continue;
    const t = tick / TICKS_A_SECOND;
    const [source, time, since, start] = [name, stamp(t), stamp(t - (t % 4)), stamp(t - 4)];
    const workers = [1, 2, 3, 4, 5, 6].map((lane) => lane + 6 * Math.floor(t / 300.001));
    for (const worker of workers) {
      const kind = (back) => KINDS[(worker + Math.floor(t / 4) - back) % 3];
      const [x, z] = [(worker % 6) - 2.5 + 0.4 * Math.sin(t), 4 + Math.cos(t / 3 + worker)];
      const joints = [[x, 1.65, z], ...HEIGHTS.flatMap((y) => [[x + 0.15, y, z], [x - 0.15, y, z]])];
      const common = { source, worker, confidence: 0.9, zone: name };
      const [activity, category] = kind(0);
      socket.push("pose", { source, worker, time, joints, confidence: Array(13).fill(1) });
      const goals = { [name]: 0.9 };
      socket.push("current", { ...common, activity, category, since, time, position: [x, z], goals });
      if (t % 4 || !t) continue;
      const [done, itsCategory] = kind(1);
      socket.push("segment", { ...common, activity: done, category: itsCategory, start, end: time }, ++seq);
      if (t % 60) continue;
      socket.push("goal", { ...common, goal: name, completed: true, start, end: time }, ++seq);
      socket.push("deviation", { ...common, goal: name, reason: name, start, end: time }, ++seq);
    }
    if (t % 1) continue;
    const rates = { frame_rate_hz: 30, pose_rate_hz: rateHz, dropped: 0, restarts: 0 };
    const state = { name, state: "running", live: true, has_depth: true, notes: [name] };
    socket.push("status", { sources: [{ ...state, ...rates, time, workers }], links: [], alerts: [] });
  }
};
