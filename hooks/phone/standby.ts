// Holds `afkswitch msg watch --standby` as a child of this session while the human is away.
// The child ends when its input closes, so it cannot outlive Claude Code, even after `kill -9`.
import type { Child, EngineInterface } from 'claude-code'

import { oneLine, stateFolder } from '../presence'

// The installer puts the absolute path here.
const AFKSWITCH = 'afkswitch'
// After a return the watch reads the phone once more, which takes up to 2.5 s.
const LAST_READ_MS = 3000
const EXIT_MS = 5000
const FIRST_RETRY_MS = 1000
const LAST_RETRY_MS = 60_000

let isRunning = false
let child: Child | undefined
let lastAwayAt = 0
let retry = { since: 0, delay: 0 }
let line: string | undefined

/** What the standby last said about the phone, such as `phone: listening`. */
export function phoneLine(): string | undefined {
  return line
}

/** Opens the standby, opens it again or closes it, as the human's presence requires. */
export async function superviseStandby($: EngineInterface, isAway: boolean): Promise<void> {
  if (!isAway && !isRunning) {
    retry = { since: 0, delay: 0 }
    line = undefined
    return
  }
  const now = await $.clock.now()
  if (isAway) {
    lastAwayAt = now
    if (!isRunning && hasPassed(now, retry.since, retry.delay)) {
      isRunning = true
      // The host refuses every call once it has unloaded this module, and the standby may end after that.
      run($, now).catch(() => undefined).finally(() => (isRunning = false))
    }
  } else if (child !== undefined && hasPassed(now, lastAwayAt, LAST_READ_MS)) {
    const token = child
    child = undefined
    $.clock.after(EXIT_MS, () => close($, token))
    await $.process.end({ token })
  }
}

/** Stops the watch in every session, for the rest of this absence. */
export async function stopWatch($: EngineInterface): Promise<void> {
  try {
    const { stdout, stderr } = await $.process.run([AFKSWITCH, 'msg', 'watch', '--stop'])
    $.ui.log(oneLine(stdout + stderr))
  } catch {
    $.ui.log('Not stopped: afkswitch did not answer. Run `afkswitch doctor`.')
  }
}

// A clock that was set back ends the wait, which could otherwise last for hours.
function hasPassed(now: number, since: number, wait: number): boolean {
  return now < since || now - since >= wait
}

// This kills a child that is still there, and fails for one that has ended.
function close($: EngineInterface, token: Child): void {
  $.process.close({ token }).catch(() => undefined)
}

function show($: EngineInterface, text: string | undefined): void {
  line = text
  $.ui.invalidate('ui.render')
}

async function run($: EngineInterface, startedAt: number): Promise<void> {
  let failure: string | undefined
  try {
    // The session's own folder may be a worktree that is deleted while the human is away.
    const request = { argv: [AFKSWITCH, 'msg', 'watch', '--standby'], cwd: await stateFolder($), env: await $.process.hookEnv() }
    const { token } = await $.process.open(request)
    child = token
    const cause = await showLinesUntilExit($, token).finally(() => close($, token))
    if (child === token) failure = `the watch ended (${cause})`
  } catch {
    failure = 'afkswitch could not be started'
  }
  child = undefined
  show($, failure && `phone: off, ${failure}. Run \`afkswitch doctor\`.`)
  const now = await $.clock.now()
  // One that keeps failing at once is tried less and less often.
  const doubled = now - startedAt < LAST_RETRY_MS ? 2 * retry.delay : 0
  retry = { since: now, delay: Math.min(Math.max(doubled, FIRST_RETRY_MS), LAST_RETRY_MS) }
}

/** Returns the cause of the exit. */
async function showLinesUntilExit($: EngineInterface, token: Child): Promise<string> {
  let unfinished = ''
  let complaint = ''
  for (;;) {
    const piece = await $.process.read({ token })
    if ('exit' in piece) return piece.exit.signal ?? (complaint || `status ${piece.exit.code}`)
    if (!('text' in piece)) continue
    if (piece.stream === 'stderr') {
      complaint = oneLine(piece.text.trim().split('\n')[0] ?? '').slice(0, 200)
      continue
    }
    const lines = (unfinished + piece.text).split('\n')
    unfinished = lines.pop() ?? ''
    const latest = lines.findLast(text => text.startsWith('phone: '))
    if (latest !== undefined) show($, oneLine(latest))
  }
}
