/* An NVTX tool such as Nsight: it prints what it is told, and gives out handles
 * and ids of its own. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

#define TOOL_RANGE_ID 4242

static const char* Name(const nvtxEventAttributes_t* event) {
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII)
    return event->message.ascii;
  return (const char*)event->message.registered;
}

static const char* DomainName(nvtxDomainHandle_t domain) {
  return domain != NULL ? (const char*)domain : "default";
}

static void Log(const char* what, nvtxDomainHandle_t domain,
                const nvtxEventAttributes_t* event) {
  printf("%s %s %s %x\n", what, DomainName(domain), Name(event), event->color);
}

static void* CreateDomain(const char* name) { return strdup(name); }
static void* RegisterString(nvtxDomainHandle_t domain, const char* text) {
  (void)domain;
  return strdup(text);
}
static void OnMark(nvtxDomainHandle_t domain,
                   const nvtxEventAttributes_t* event) {
  Log("mark", domain, event);
}
static int OnPush(nvtxDomainHandle_t domain,
                  const nvtxEventAttributes_t* event) {
  Log("push", domain, event);
  return 0;
}
static int OnPop(nvtxDomainHandle_t domain) {
  printf("pop %s\n", DomainName(domain));
  return 0;
}
static nvtxRangeId_t OnStart(nvtxDomainHandle_t domain,
                             const nvtxEventAttributes_t* event) {
  Log("start", domain, event);
  return TOOL_RANGE_ID;
}
static void OnEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
  printf("end %s %s\n", DomainName(domain),
         id == TOOL_RANGE_ID ? "own id" : "foreign id");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  const NvtxExportTableCallbacks* callbacks =
      get_export_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
    return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)CreateDomain;
  *table[NVTX_CBID_CORE2_DomainRegisterStringA] =
      (NvtxFunctionPointer)RegisterString;
  *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)OnMark;
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)OnPush;
  *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)OnPop;
  *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)OnStart;
  *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)OnEnd;
  return 1;
}
