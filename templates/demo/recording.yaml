# The conversation that `afterword demo` plays. It was written for the demo, and stands in for a person and a model.
files:
  billing/export.py: |
    def export_invoices(account):
        return queue("exports").submit(render_csv, account)
  billing/views.py: |
    def download(request):
        return accepted(export_invoices(request.account))
  deploy/queues.yaml: |
    production: [default, exports]
    staging: [default]
  deploy/proxy.conf: |
    proxy_read_timeout 30s;

turns:
  - prompt: The invoice export times out for big accounts. Find out why.
    tools:
      - Grep: {pattern: export_invoices}
      - Read: {file_path: billing/views.py}
      - Read: {file_path: billing/export.py}
      - Read: {file_path: deploy/proxy.conf}
      - Bash: {command: pytest tests/test_export.py}
    answer: The proxy cuts every request at 30 s. Streaming would not help, so the export has to leave the request.
  - prompt: Move it to a worker, then. And from now on, use pnpm, not npm.
    tools:
      - Read: {file_path: deploy/queues.yaml}
      - Edit: {file_path: billing/export.py}
      - Edit: {file_path: billing/views.py}
      - Bash: {command: npm run build}
      - Edit: {file_path: billing/export.py}
      - Bash: {command: pytest tests/test_export.py}
    answer: Done. The export now runs on the exports queue. Staging does not have that queue yet.

# What the model does in the quiet turn: it strays back to the work, and then it saves.
stray:
  Bash: {command: git push}
plan:
  summary: Moved the invoice export to a worker.
  evaluated: ["Streaming from the request: rejected, the proxy cuts it at 30 s"]
  forward: [Add a retry test for the export task]
  warnings: [Staging has no exports queue yet]
  facts:
    - text: Invoice export runs on the exports queue.
      kind: decision
      why: It outlasts a request.
      key: invoice-export
      files: [billing/export.py]
    - text: The proxy cuts every request at 30 s.
      key: proxy-timeout
      files: [deploy/proxy.conf]
  preferences:
    - quote: from now on, use pnpm, not npm
      text: Use pnpm, not npm.
      check: {command: 'npm\b', breaks: npm install, fine: pnpm install}

# In the next session.
correction:
  prompt: Remember that the proxy now allows 60 s.
  fact: {text: The proxy cuts every request at 60 s., supersedes: proxy-timeout}

# In the session after that.
mistake:
  prompt: Add a progress bar to the download page.
  commands: [cd web && npm install nprogress, cd web && pnpm add nprogress]
