// What src/console answers. Times are milliseconds since 1970.

export type Severity = "high" | "medium" | "low";

export interface Entry {
  id: number;
  time: number;
  run: string;
  workspace: string;
  event: string;
  detector: string;
  severity: Severity;
  path: string;
  marker: string;
  message: string;
}

export interface Count {
  time: number;
  severity: Severity;
  events: number;
}

export interface Step {
  event: "exposed" | "masked" | "restored";
  channel: string;
  path: string;
  count: number;
  time: number;
}

export interface Trail {
  id: number;
  marker: string;
  workspace: string;
  kind: string;
  steps: Step[];
  has_more_steps: boolean;
}

export interface Question {
  id: number;
  workspace: string;
  topic: string;
  title: string;
  detail: string;
  can_be_remembered: boolean;
  deadline: number;
}

export interface Task<About, Result> {
  state: "idle" | "running" | "done" | "failed" | "cancelled";
  about: About | null;
  stage: string;
  done: number;
  total: number;
  result: Result | null;
  error: string;
}

export interface ScanReport {
  summary: string;
  total: number;
  findings: {
    path: string;
    line: number;
    kind: string;
    commit: string;
    in_protected_file: boolean;
  }[];
  errors: string[];
  warnings: string[];
}

export type Scan = Task<{ workspace: string; history: boolean }, ScanReport>;
export type Download = Task<{ workspace: string; name: string }, null>;

export interface Verdict {
  flagged: boolean;
  model: string;
  score: number | null;
  threshold: number | null;
  signals: {
    id: string;
    severity: Severity;
    explanation: string;
    line: number;
    score: number | null;
  }[];
  passages: { line: number; text: string; decoded: string; signals: string[] }[];
  notes: string[];
}

export interface Listed {
  name: string;
  value: string;
  scope: "workspace" | "everywhere" | "elsewhere";
}

export interface Model {
  name: string;
  about: string;
  licence: string;
  gated: boolean;
  untested: boolean;
  installed: boolean;
  detectors: string[];
}

export interface Offer {
  bytes: number;
  size: string;
  bytes_here: number;
  revision: string;
  folder: string;
}

export interface Settings {
  file: string;
  content: boolean;
  rules: boolean;
  action: string;
  private: boolean;
  hosts: Listed[];
  private_hosts: Listed[];
  exposed: Listed[];
  keys: string[];
  models: Model[];
  warnings: string[];
}

// Only `ecluse` has a fixed form: the rest follows the person's own schema.
export interface Triage {
  repository: string;
  triage: Record<string, unknown> & {
    ecluse: {
      canned: boolean;
      time: string;
      model: string;
      report: { id: string; title: string };
      reproduction: string;
      cvss: { vector: string; score: number; rating: string } | null;
      signals: string[];
      commands: { command: string; outcome: string }[];
    };
  };
}

export interface Gets {
  workspaces: { home: string; workspaces: string[] };
  runs: { id: string; workspace: string; time: number }[];
  events: Entry[];
  counts: Count[];
  secrets: Trail[];
  questions: Question[];
  triage: { results: Triage[]; unreadable: string[] };
  scan: Scan;
  model: Download;
  settings: Settings;
}

export interface Posts {
  answer: null;
  scan: Scan;
  "scan/cancel": null;
  inspect: Verdict;
  "settings/value": null;
  "settings/list": null;
  "settings/key": null;
  model: Offer | null;
  "model/cancel": null;
}
